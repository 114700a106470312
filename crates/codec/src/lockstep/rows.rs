//! Some of a group's messages. Their numbers are bytes, so that no index by them needs checking.

use std::ops::{Index, IndexMut};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Row(u8);

impl Row {
    #[inline(always)]
    pub fn new(number: usize) -> Self {
        debug_assert!(number <= Rows::MOST);
        Self(number as u8)
    }
}

#[derive(Clone)]
pub(crate) struct ByRow<T>([T; Rows::MOST + 1]);

impl<T: Copy + Default> Default for ByRow<T> {
    #[inline]
    fn default() -> Self {
        Self([T::default(); _])
    }
}

impl<T> ByRow<T> {
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T> Index<Row> for ByRow<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, row: Row) -> &T {
        &self.0[usize::from(row.0)]
    }
}

impl<T> IndexMut<Row> for ByRow<T> {
    #[inline(always)]
    fn index_mut(&mut self, row: Row) -> &mut T {
        &mut self.0[usize::from(row.0)]
    }
}

/// Each at most once, in any order.
#[derive(Clone, Default)]
pub(crate) struct Rows {
    rows: ByRow<u8>,
    len: u8,
}

impl Rows {
    pub const MOST: usize = u8::MAX as usize;

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Row> {
        self.rows.0[..self.len()].iter().copied().map(Row)
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row) {
        self.rows[Row(self.len)] = row.0;
        self.len += 1;
    }

    /// Those that pass, and the others. It does not branch on which a row is.
    #[inline(always)]
    pub fn split(&self, mut passes: impl FnMut(Row) -> bool) -> [Self; 2] {
        let (mut sides, mut lengths) = (<[Self; 2]>::default(), [0; 2]);
        for row in self.iter() {
            let passes = passes(row);
            (sides[0].rows[Row(lengths[0])], sides[1].rows[Row(lengths[1])]) = (row.0, row.0);
            lengths = [lengths[0] + u8::from(passes), lengths[1] + u8::from(!passes)];
        }
        (sides[0].len, sides[1].len) = lengths.into();
        sides
    }
}
