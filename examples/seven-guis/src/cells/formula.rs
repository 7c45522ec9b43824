//! The language of formulas, which is plain Rust and knows nothing of the heap.
//!
//! ```text
//! sum      = product (("+" | "-") product)*
//! product  = factor (("*" | "/") factor)*
//! factor   = "-" factor | "(" sum ")" | number | address | name "(" argument ("," argument)* ")"
//! argument = address ":" address | sum
//! ```

use std::fmt;
use std::str::FromStr;

use ephemeron::Trace;

pub const COLUMNS: usize = 26;
pub const ROWS: usize = 100;

/// The parser recurses, so nesting has a limit that any stack can hold.
const MAX_DEPTH: usize = 32;

/// The place of a cell, from `A0` to `Z99`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    column: usize,
    row: usize,
}

impl Address {
    pub fn new(column: usize, row: usize) -> Option<Self> {
        (column < COLUMNS && row < ROWS).then_some(Self { column, row })
    }

    /// Every address, row by row.
    pub fn all() -> impl Iterator<Item = Self> {
        Self { column: 0, row: 0 }.through(Self { column: COLUMNS - 1, row: ROWS - 1 })
    }

    pub fn column(self) -> usize {
        self.column
    }

    pub fn row(self) -> usize {
        self.row
    }

    /// The rectangle that has these two as opposite corners.
    fn through(self, other: Self) -> impl Iterator<Item = Self> {
        let span = |a: usize, b: usize| a.min(b)..=a.max(b);
        span(self.row, other.row).flat_map(move |row| {
            span(self.column, other.column).map(move |column| Self { column, row })
        })
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let letter = name.bytes().next().filter(u8::is_ascii_alphabetic).ok_or(Error::Name)?;
        let row = name[1..].parse().or(Err(Error::Name))?;
        Self::new(usize::from(letter.to_ascii_uppercase() - b'A'), row).ok_or(Error::Name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", char::from(b'A' + self.column as u8), self.row)
    }
}

/// Why a formula has no value. A cell shows it as `#CYCLE`, `#NAME` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Trace)]
pub enum Error {
    /// It depends on a cell that depends on itself.
    Cycle,
    /// It is nested too deeply.
    Depth,
    /// It names a cell or function that does not exist.
    Name,
    /// A result is not finite, as after a division by zero.
    Number,
    Syntax,
    /// It does arithmetic with text.
    Text,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", format!("{self:?}").to_uppercase())
    }
}

/// What a cell holds.
#[derive(Clone, Debug, PartialEq, Trace)]
pub enum Value {
    Empty,
    Number(f64),
    Text(String),
    Error(Error),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            // Adding zero turns -0 into 0.
            Self::Number(number) => (number + 0.0).fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Error(error) => error.fmt(f),
        }
    }
}

type Read<'a> = &'a dyn Fn(Address) -> Value;

/// The value of a cell with this `text`. `read` gives the value of another cell.
pub fn evaluate(text: &str, read: Read<'_>) -> Value {
    let text = text.trim();
    if let Some(rest) = text.strip_prefix('=') {
        return Parser { rest, read }.formula().map_or_else(Value::Error, Value::Number);
    }
    match text.parse() {
        Ok(number) if f64::is_finite(number) => Value::Number(number),
        _ if text.is_empty() => Value::Empty,
        _ => Value::Text(text.into()),
    }
}

/// Evaluates as it parses.
#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
    read: Read<'a>,
}

impl<'a> Parser<'a> {
    fn formula(mut self) -> Result<f64, Error> {
        let value = self.sum(0)?;
        if self.rest.is_empty() { Ok(value) } else { Err(Error::Syntax) }
    }

    fn sum(&mut self, depth: usize) -> Result<f64, Error> {
        let mut value = self.product(depth)?;
        while let Some(operator) = self.symbol("+-") {
            let term = self.product(depth)?;
            value = finite(if operator == '+' { value + term } else { value - term })?;
        }
        Ok(value)
    }

    fn product(&mut self, depth: usize) -> Result<f64, Error> {
        let mut value = self.factor(depth)?;
        while let Some(operator) = self.symbol("*/") {
            let factor = self.factor(depth)?;
            value = finite(if operator == '*' { value * factor } else { value / factor })?;
        }
        Ok(value)
    }

    fn factor(&mut self, depth: usize) -> Result<f64, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::Depth);
        }
        if self.symbol("-").is_some() {
            return Ok(-self.factor(depth + 1)?);
        }
        let word = self.word();
        if self.symbol("(").is_some() {
            let value = match word {
                "" => self.sum(depth + 1)?,
                name => self.call(name, depth + 1)?,
            };
            self.symbol(")").map(|_| value).ok_or(Error::Syntax)
        } else if word.starts_with(char::is_alphabetic) {
            match (self.read)(word.parse()?) {
                Value::Empty => Ok(0.0),
                Value::Number(number) => Ok(number),
                Value::Text(_) => Err(Error::Text),
                Value::Error(error) => Err(error),
            }
        } else {
            finite(word.parse().or(Err(Error::Syntax))?)
        }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<f64, Error> {
        let function: fn(&[f64]) -> f64 = match name.to_uppercase().as_str() {
            "SUM" => |all| all.iter().sum(),
            "PRODUCT" => |all| all.iter().product(),
            "AVERAGE" => |all| all.iter().sum::<f64>() / all.len() as f64,
            "MIN" => |all| all.iter().copied().fold(f64::INFINITY, f64::min),
            "MAX" => |all| all.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            _ => return Err(Error::Name),
        };
        let mut numbers = self.argument(depth)?;
        while self.symbol(",").is_some() {
            numbers.extend(self.argument(depth)?);
        }
        finite(function(&numbers))
    }

    /// A range leaves out its empty cells and its text.
    fn argument(&mut self, depth: usize) -> Result<Vec<f64>, Error> {
        let mut ahead = *self;
        let first = ahead.word();
        if ahead.symbol(":").is_none() {
            return Ok(vec![self.sum(depth)?]);
        }
        *self = ahead;
        let range = first.parse::<Address>()?.through(self.word().parse()?);
        let numbers = range.filter_map(|address| match (self.read)(address) {
            Value::Empty | Value::Text(_) => None,
            Value::Number(number) => Some(Ok(number)),
            Value::Error(error) => Some(Err(error)),
        });
        numbers.collect()
    }

    fn symbol(&mut self, any_of: &str) -> Option<char> {
        let mut rest = self.rest.trim_start().chars();
        let symbol = rest.next().filter(|&symbol| any_of.contains(symbol))?;
        self.rest = rest.as_str();
        Some(symbol)
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '.');
        &text[..text.len() - self.rest.len()]
    }
}

fn finite(number: f64) -> Result<f64, Error> {
    if number.is_finite() { Ok(number) } else { Err(Error::Number) }
}
