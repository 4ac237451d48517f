//! What a request does to a Lease.

use tslock_store::net::JSON;

/// There is no `update`, which makes a Lease that has been deleted anew, whatever version it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Create,
    Patch,
    Delete,
}

impl Verb {
    /// As a Role has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Create => "create",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }

    pub fn method_and_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Get | Self::List => ("GET", JSON),
            Self::Create => ("POST", JSON),
            Self::Patch => ("PATCH", "application/merge-patch+json"),
            Self::Delete => ("DELETE", JSON),
        }
    }
}
