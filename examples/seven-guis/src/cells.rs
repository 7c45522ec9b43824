//! Cells: a spreadsheet of 26 columns and 100 rows.
//!
//! Each cell's value is a computed value that reads the cells in its formula, so the sheet has no
//! code for dependencies, the order of evaluation or finding cycles.

mod formula;

use ephemeron::reactive::prelude::*;

pub use formula::{Address, COLUMNS, Error, ROWS, Value};

#[derive(Trace)]
pub struct Cell<'gc> {
    /// A number, some text, or a formula such as `=SUM(A0:A9) / (B0 - 1)`.
    pub text: Property<'gc, String>,
    pub value: Computed<'gc, Value>,
}

#[derive(Trace)]
pub struct Sheet<'gc> {
    cells: GcRefCell<'gc, Vec<Gc<'gc, Cell<'gc>>>>,
}

impl<'gc> Sheet<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let sheet = mc.alloc(Self { cells: GcRefCell::default() });
        let cells = Address::all().map(|_| {
            let text = Property::new(mc, String::new());
            let value = computed!(mc, [sheet, text], sheet.evaluate(mc, &text.get(mc)));
            mc.alloc(Cell { text, value })
        });
        *sheet.cells.borrow_mut(mc) = cells.collect();
        sheet
    }

    pub fn cell(&self, address: Address) -> Gc<'gc, Cell<'gc>> {
        self.cells.borrow()[address.row() * COLUMNS + address.column()]
    }

    /// Sets many cells as one change, in any order.
    pub fn load(&self, mc: &Mutation<'gc>, texts: impl IntoIterator<Item = (Address, String)>) {
        batch(mc, || {
            for (address, text) in texts {
                self.cell(address).text.set(mc, text);
            }
        });
    }

    fn evaluate(&self, mc: &Mutation<'gc>, text: &str) -> Value {
        formula::evaluate(text, &|address| {
            self.cell(address).value.try_get(mc).unwrap_or(Value::Error(Error::Cycle))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use ephemeron::testing::assert_collected;

    use super::*;

    fn enter<'gc>(mc: &Mutation<'gc>, sheet: &Sheet<'gc>, texts: &[(&str, &str)]) {
        sheet.load(mc, texts.iter().map(|&(name, text)| (name.parse().unwrap(), text.into())));
    }

    fn shown<'gc>(mc: &Mutation<'gc>, sheet: &Sheet<'gc>, name: &str) -> String {
        sheet.cell(name.parse().unwrap()).value.get(mc).to_string()
    }

    /// Watches every cell as a window does, and logs each value that it would draw from now on.
    fn watch<'gc>(mc: &Mutation<'gc>, sheet: &Sheet<'gc>) -> Gc<'gc, RefCell<Vec<String>>> {
        let log = mc.alloc(RefCell::new(Vec::new()));
        for cell in Address::all().map(|address| sheet.cell(address)) {
            effect!(mc, log, [log, cell.value], log.borrow_mut().push(value.get(mc).to_string()));
        }
        assert_eq!(log.take().len(), 2600);
        log
    }

    #[test]
    fn formulas_give_numbers_or_say_what_is_wrong() {
        Heap::new().mutate(|mc| {
            let sheet = Sheet::new(mc);
            enter(mc, &sheet, &[("A0", "2"), ("A1", " 4.5 "), ("B0", "Total"), ("Z99", "=A0*3")]);
            for (text, expected) in [
                ("NaN", "NaN"),
                ("=1 + 2 * 3 - 8 / 2 / 2", "5"),
                ("=-(a0 - 5) * Z99", "18"),
                ("=-C7", "0"),
                ("=SUM(B1:A0, 1, A0 * 2)", "11.5"),
                ("=average(A0:A9)", "3.25"),
                ("=MAX(A0:A1) - MIN(A0:A1) + PRODUCT(A0:A9)", "11.5"),
                ("=B0 + 1", "#TEXT"),
                ("=1 / C7", "#NUMBER"),
                ("=1 / (1 / 0)", "#NUMBER"),
                ("=MAX(C0:C9)", "#NUMBER"),
                ("=A100", "#NAME"),
                ("=NOW(1)", "#NAME"),
                ("=", "#SYNTAX"),
                ("=(1", "#SYNTAX"),
                ("=1 2", "#SYNTAX"),
                ("=1 + €", "#SYNTAX"),
                (&format!("={}1", "(".repeat(100_000)), "#DEPTH"),
                (&format!("={}1", "1+".repeat(9_999)), "10000"),
            ] {
                enter(mc, &sheet, &[("D0", text)]);
                assert_eq!(shown(mc, &sheet, "D0"), expected, "{text:.40}");
            }
        });
    }

    #[test]
    fn an_edit_redraws_only_the_cells_that_change_and_each_once() {
        Heap::new().mutate(|mc| {
            let sheet = Sheet::new(mc);
            enter(mc, &sheet, &[("B0", "=A0 + 1"), ("C0", "=A0 * B0"), ("D0", "=A0 * 0")]);
            let log = watch(mc, &sheet);
            enter(mc, &sheet, &[("A0", "3")]);
            assert_eq!(log.take(), ["3", "4", "12"]);
        });
    }

    #[test]
    fn a_cycle_is_shown_until_it_is_broken() {
        Heap::new().mutate(|mc| {
            let sheet = Sheet::new(mc);
            enter(mc, &sheet, &[("B0", "=A0 + 1"), ("C0", "=B0 + 1")]);
            let log = watch(mc, &sheet);
            for cycle in ["=B0", "=A0", "=SUM(A0:Z99)"] {
                enter(mc, &sheet, &[("A0", cycle)]);
                assert_eq!(log.take(), ["#CYCLE"; 3]);
                enter(mc, &sheet, &[("A0", "1")]);
                assert_eq!(log.take(), ["1", "2", "3"]);
            }
        });
    }

    #[test]
    fn a_chain_of_a_thousand_loads_in_either_direction_and_can_be_closed_into_a_cycle() {
        let forwards = Vec::from_iter(Address::all().take(1000));
        let backwards = forwards.iter().copied().rev().collect();
        for chain in [forwards, backwards] {
            Heap::new().mutate(|mc| {
                let sheet = Sheet::new(mc);
                let log = watch(mc, &sheet);
                sheet.load(mc, chain.windows(2).map(|it| (it[1], format!("={} + 1", it[0]))));
                let (first, last) = (chain[0].to_string(), chain[999].to_string());
                assert_eq!((shown(mc, &sheet, &last), log.take().len()), ("999".into(), 999));

                enter(mc, &sheet, &[(&first, &format!("={last}"))]);
                assert_eq!(log.take(), ["#CYCLE"; 1000]);
                enter(mc, &sheet, &[(&first, "1")]);
                assert_eq!((shown(mc, &sheet, &last), log.take().len()), ("1000".into(), 1000));
            });
        }
    }

    #[test]
    fn a_sheet_with_a_cycle_is_collected() {
        let heap = Heap::new();
        let sheet = heap.mutate(|mc| {
            let sheet = Sheet::new(mc);
            enter(mc, &sheet, &[("A0", "=B0"), ("B0", "=A0")]);
            assert_eq!(shown(mc, &sheet, "A0"), "#CYCLE");
            mc.weak_root(sheet)
        });
        assert_collected(&sheet);
    }
}
