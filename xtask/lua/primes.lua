local primes = coroutine.wrap(function()
  local composite = {}
  for n = 2, 30 do
    if not composite[n] then
      coroutine.yield(n)
      for multiple = n * n, 30, n do composite[multiple] = true end
    end
  end
end)

local found = {}
for prime in primes do found[#found + 1] = prime end
print(("%s finds %d primes below 30: %s"):format(_VERSION, #found, table.concat(found, " ")))
