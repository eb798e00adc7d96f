/** For each element, WCAG's contrast ratio between its text and what is behind it. It runs in the page. */
export function contrasts(elements: Element[]): number[] {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (layers: string[]) => {
    if (!canvas) return NaN;
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = Array.from(canvas.getImageData(0, 0, 1, 1).data, (byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => sum + weight * (linear[at] ?? NaN), 0.05);
  };
  return elements.map((element) => {
    const behind: string[] = [];
    for (let at: Element | null = element; at; at = at.parentElement)
      behind.unshift(getComputedStyle(at).backgroundColor);
    const ratio = luminance(behind) / luminance([...behind, getComputedStyle(element).color]);
    return Math.max(ratio, 1 / ratio);
  });
}
