//! A module's memory, as the arguments and results of its calls.

use std::ops::Range;

use crate::sandbox::fault::Errno;

/// POSIX's `IOV_MAX`. Buffers past it are left for the guest's next call, as after a short write.
const MAX_BUFFERS: u32 = 1024;

pub(super) struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    fn range(&self, at: u32, len: usize) -> Result<Range<usize>, Errno> {
        let end = (at as usize)
            .checked_add(len)
            .filter(|&end| end <= self.0.len());
        Ok(at as usize..end.ok_or(Errno::BadAddress)?)
    }

    pub fn bytes(&self, at: u32, len: u32) -> Result<&[u8], Errno> {
        Ok(&self.0[self.range(at, len as usize)?])
    }

    pub fn bytes_mut(&mut self, at: u32, len: u32) -> Result<&mut [u8], Errno> {
        let range = self.range(at, len as usize)?;
        Ok(&mut self.0[range])
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Result<(), Errno> {
        let range = self.range(at, bytes.len())?;
        self.0[range].copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_size(&mut self, at: u32, size: usize) -> Result<(), Errno> {
        self.put(at, &(size as u32).to_le_bytes())
    }

    /// Writes a structure whose fields each fill, or are padded to, eight bytes.
    pub fn put_words(&mut self, at: u32, words: &[u64]) -> Result<(), Errno> {
        let bytes = self.bytes_mut(at, words.len() as u32 * 8)?;
        for (slot, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
        Ok(())
    }

    /// The eight-byte words of an array of `count` structures of `N` words each.
    pub fn words<const N: usize>(&self, at: u32, count: u32) -> Result<Vec<[u64; N]>, Errno> {
        let bytes = &self.0[self.range(at, (count as usize).saturating_mul(N * 8))?];
        let words = bytes.as_chunks::<8>().0.as_chunks::<N>().0;
        Ok(words
            .iter()
            .map(|words| words.map(u64::from_le_bytes))
            .collect())
    }

    /// The addresses and lengths in an array of `iovec`s.
    pub fn buffers(&self, at: u32, count: u32) -> Result<Vec<(u32, u32)>, Errno> {
        let words = self.words::<1>(at, count.min(MAX_BUFFERS))?;
        Ok(words
            .into_iter()
            .map(|[word]| (word as u32, (word >> 32) as u32))
            .collect())
    }
}
