//! What an exact [`Meter`] finds out besides a total.
//!
//! - **Bytes in use, by field.** A vector's capacity grows in rare jumps and its length steadily, so
//!   a check for growth leaves spare capacity out.
//! - **What shared pointers lead to.** Each `Rc` or `Arc` is opened once, however many hold it.
//! - **Roots in opaque values.** A closure or future shows the collector nothing, yet a `Root` in one
//!   is the commonest way to make a listener immortal. Each root holds a word that no other value
//!   is likely to, its fingerprint, and the survey looks for those in the bytes of what it cannot
//!   open. A find only explains why an object lives. It never decides whether it does.

#![forbid(unsafe_code)]

use std::mem::{needs_drop, take};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Meter;
use super::length::{FindLength, Words};
use crate::collector::trace::for_each_word;

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// The part of the meter's bytes that is spare capacity.
    spare: usize,
    /// The outermost named field being measured, or the empty string.
    field: &'static str,
    /// The bytes and spare bytes behind each shared pointer.
    shared: FxHashMap<usize, (usize, usize)>,
    fingerprints: FxHashSet<u64>,
    /// Only a check for growth wants lengths.
    find_length: Option<FindLength>,
    /// What `find_length` has said of each type.
    length_words: FxHashMap<&'static str, Option<usize>>,
    findings: Findings,
}

/// What one object owns.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) bytes: usize,
    /// The bytes in use in each field that has any. The empty name stands for the rest.
    pub(crate) used: Vec<(&'static str, usize)>,
    /// The lengths of the collections in each field whose bytes cannot be measured.
    pub(crate) lengths: Vec<(&'static str, usize)>,
    /// The fingerprints of the roots in each field.
    pub(crate) roots: Vec<(&'static str, u64)>,
}

impl Meter {
    /// An exact meter that also looks for the roots with these fingerprints, and for lengths.
    pub(crate) fn looking_for(
        fingerprints: FxHashSet<u64>,
        find_length: Option<FindLength>,
    ) -> Self {
        let survey = Box::new(Survey { fingerprints, find_length, ..Survey::default() });
        Self { survey: Some(survey), ..Self::sampling() }
    }

    /// Says that room for `count` values of type `T`, which has been counted, is not in use.
    #[inline]
    pub fn note_spare<T>(&mut self, count: usize) {
        if let Some(survey) = &mut self.survey {
            survey.spare = survey.spare.saturating_add(count.saturating_mul(size_of::<T>()));
        }
    }

    /// Swaps what has been found since the last call into `findings`, and starts again from zero.
    pub(crate) fn take_findings(&mut self, findings: &mut Findings) {
        let in_use = self.in_use();
        let Some(survey) = &mut self.survey else { return };
        std::mem::swap(findings, &mut survey.findings);
        survey.findings.used.clear();
        survey.findings.lengths.clear();
        survey.findings.roots.clear();
        survey.spare = 0;
        findings.bytes = take(&mut self.bytes);
        let rest = findings.used.iter().fold(in_use, |rest, field| rest.saturating_sub(field.1));
        findings.used.extend((rest > 0).then_some(("", rest)));
    }

    fn in_use(&self) -> usize {
        self.bytes.saturating_sub(self.survey.as_ref().map_or(0, |survey| survey.spare))
    }

    /// Returns the bytes in use so far, if this field is the outermost with a name.
    #[cold]
    pub(super) fn enter_field(&mut self, name: &'static str) -> Option<usize> {
        let survey = self.survey.as_mut().filter(|it| it.field.is_empty() && !name.is_empty())?;
        survey.field = name;
        Some(self.in_use())
    }

    #[cold]
    pub(super) fn leave_field(&mut self, in_use_before: usize) {
        let used = self.in_use().saturating_sub(in_use_before);
        if let Some(survey) = &mut self.survey {
            let name = take(&mut survey.field);
            survey.findings.used.extend((used > 0).then_some((name, used)));
        }
    }

    /// Counts one owner's share of what `look` finds behind the shared pointer `address`.
    #[cold]
    pub(super) fn share(&mut self, address: usize, owners: usize, look: &dyn Fn(&mut Self)) {
        let Some(survey) = &mut self.survey else { return };
        // The entry stays empty while it is being measured, which ends a cycle.
        let known = survey.shared.get(&address).copied();
        survey.shared.entry(address).or_default();
        let before = (take(&mut self.bytes), take(&mut survey.spare));
        if known.is_none() {
            self.descend(look);
        }
        let Some(survey) = &mut self.survey else { return };
        let (bytes, spare) = known.unwrap_or((self.bytes, survey.spare));
        survey.shared.insert(address, (bytes, spare));
        self.bytes = before.0.saturating_add(bytes / owners);
        survey.spare = before.1.saturating_add(spare / owners);
    }

    /// Notes the length of a value of the type called `name`, if that is a collection in a cell.
    #[cold]
    pub(super) fn note_length(&mut self, name: &'static str, words: &Words<'_>) {
        let Some(survey) = &mut self.survey else { return };
        let Some(find) = survey.find_length else { return };
        let Some(wanted) = *survey.length_words.entry(name).or_insert_with(|| find(name)) else {
            return;
        };
        let mut index = 0;
        words(&mut |word| {
            if index == wanted {
                survey.findings.lengths.push((survey.field, word as usize));
            }
            index += 1;
        });
    }

    /// Looks for roots in a value whose insides are unknown.
    #[inline]
    pub(super) fn search<T: ?Sized>(&mut self, value: &T) {
        if needs_drop::<T>()
            && let Some(survey) = &mut self.survey
        {
            for_each_word(value, &mut |word| survey.consider(word));
        }
    }
}

impl Survey {
    fn consider(&mut self, word: u64) {
        if self.fingerprints.contains(&word) {
            self.findings.roots.push((self.field, word));
        }
    }
}
