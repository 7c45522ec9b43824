//! The former names of the list types, for the modules that still use them.

#![allow(unused_imports)]

pub(crate) use crate::entry::{LazyList as LazyRoster, *};
pub(crate) use crate::subscribers::Subscribers as Roster;
