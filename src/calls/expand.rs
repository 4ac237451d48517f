//! What an entry in the table of calls becomes.

/// An entry's body gives a `Result`. Its reply goes to a binding as serde writes it, or through the
/// function after `=>`. A default is only for `make declarations` to read.
macro_rules! calls {
    (
        impl $blocking:ident, $async:ident, $ask:ident
        with ($handle:ident: $handle_type:ty = self.$field:tt);
        $(
            $(#[$doc:meta])*
            fn $call:ident($($argument:ident: $type:ty $(= $default:expr)?),* $(,)?) -> $reply:ty
            $body:block $(=> $convert:ident)?
        )*
    ) => {
        impl $blocking {$(
            $(#[$doc])*
            pub fn $call(&self, $($argument: $type),*) -> $crate::Result<$reply> {
                let $handle = &self.$field;
                tslock_runtime::block_on(async $body)
            }
        )*}

        impl $async {$(
            $(#[$doc])*
            pub async fn $call(&self, $($argument: $type),*) -> $crate::Result<$reply> {
                let $handle = &self.$field;
                $body
            }
        )*}

        /// Makes the call that `request` gives as `[name, argument, ...]`. Both it and the reply are
        /// JSON. A binding has checked the arguments' types, so a request that doesn't fit panics.
        pub async fn $ask(
            $handle: &$handle_type,
            request: &str,
        ) -> $crate::Result<String> {
            use $crate::calls::argument::{Argument, MISFIT};

            let request: Vec<serde_json::Value> = serde_json::from_str(request).expect(MISFIT);
            let mut values = request.iter();
            match values.next().and_then(serde_json::Value::as_str) {
                $(Some(stringify!($call)) => {
                    $(
                        let kept = values.next().and_then(<$type>::read).expect(MISFIT);
                        let $argument = <$type>::lend(&kept);
                    )*
                    let reply: $crate::Result<$reply> = $body;
                    Ok(serde_json::json!(reply $(.map($convert))? ?).to_string())
                })*
                _ => panic!("{MISFIT}"),
            }
        }
    };
}

pub(super) use calls;
