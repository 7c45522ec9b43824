//! Properties and lists that announce their changes.
