//! Removing runs of entries from an invocation list.

#![forbid(unsafe_code)]

/// `list` after removing its last occurrence of `run`, up to `most` times.
///
/// This is Knuth-Morris-Pratt from the end. Each kept item records how much of `run` it completes,
/// so after a removal the search goes on where the new neighbours meet.
pub(super) fn without_last<T: Copy + PartialEq>(list: &[T], run: &[T], mut most: usize) -> Vec<T> {
    let run = Vec::from_iter(run.iter().rev());
    let mut fallback = vec![0; run.len() + 1];
    let extend = |fallback: &[usize], mut matched: usize, item: &T| {
        while matched > 0 && run[matched] != item {
            matched = fallback[matched];
        }
        matched + usize::from(run[matched] == item)
    };
    for length in 1..run.len() {
        let matched = extend(&fallback, fallback[length], run[length]);
        fallback[length + 1] = matched;
    }

    let mut kept = Vec::<(T, usize)>::with_capacity(list.len());
    for item in list.iter().rev() {
        let before = kept.last().map_or(0, |&(_, matched)| matched);
        let matched = if most > 0 { extend(&fallback, before, item) } else { 0 };
        kept.push((*item, matched));
        if matched == run.len() {
            kept.truncate(kept.len() - run.len());
            most -= 1;
        }
    }
    kept.into_iter().rev().map(|(item, _)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::without_last;

    fn naive(mut list: Vec<u8>, run: &[u8], most: usize) -> Vec<u8> {
        for _ in 0..most {
            let Some(at) = list.windows(run.len()).rposition(|window| window == run) else { break };
            list.drain(at..at + run.len());
        }
        list
    }

    fn all_lists(longest: u32) -> impl Iterator<Item = Vec<u8>> {
        (1..=longest).flat_map(|len| {
            (0..1_u32 << len).map(move |bits| (0..len).map(|i| (bits >> i & 1) as u8).collect())
        })
    }

    #[test]
    fn agrees_with_repeated_search_on_every_short_list() {
        for list in all_lists(10) {
            for run in all_lists(4) {
                for most in [1, usize::MAX] {
                    assert_eq!(without_last(&list, &run, most), naive(list.clone(), &run, most));
                }
            }
        }
    }
}
