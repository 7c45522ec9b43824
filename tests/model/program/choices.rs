//! Turns bytes into decisions, so that any bytes are a program.

pub struct Choices(std::vec::IntoIter<u8>);

impl Choices {
    pub fn new(bytes: &[u8]) -> Self {
        Self(Vec::from(bytes).into_iter())
    }

    pub fn is_spent(&self) -> bool {
        self.0.len() == 0
    }

    /// A number below `bound`, and 0 once the bytes are spent.
    pub fn below(&mut self, bound: usize) -> usize {
        let mut byte = || usize::from(self.0.next().unwrap_or(0));
        (if bound > 256 { byte() << 8 | byte() } else { byte() }) % bound
    }
}
