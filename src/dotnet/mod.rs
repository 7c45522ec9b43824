//! What exists for programs that are ported from .NET.
//!
//! | .NET | Here |
//! |---|---|
//! | `INotifyPropertyChanged` and its weak manager | [`PropertyChangedEvent`], [`ObservableProperty`] |
//! | `Delegate.BeginInvoke` | [`BeginInvoke`] |
//! | `DependentHandle` | [`DependentHandle`] |
//! | `Delegate.CreateDelegate` with a method's name | [`binding`] |

mod begin_invoke;
pub mod binding;
mod dependent_handle;
mod groups;
mod property;
mod property_changed;

pub use begin_invoke::BeginInvoke;
pub use dependent_handle::DependentHandle;
pub use property::ObservableProperty;
pub use property_changed::{PropertyChangedEvent, PropertyEvent};
