//! `debug.*`. All but the first only find their session, which does the work.

use super::table::Table;
use rmproxy_protocol::methods::*;

/// `add` for what changes a session, and so runs to its end. `add_query` for the rest.
macro_rules! pass_on {
    ($table:ident: $($add:ident $method:ident $function:ident;)*) => {$(
        $table.$add::<$method, _>(|daemon, _, params| async move {
            daemon.debug_sessions.get(&params.session)?.$function(params).await
        });
    )*};
}

pub(super) fn add(table: &mut Table) {
    table.add_subscription::<DebugSubscribe, _, _>(crate::debug::subscribe);
    table.add::<DebugStatus, _>(|daemon, _, params| {
        std::future::ready(daemon.debug_sessions.get(&params.session).map(|session| session.state()))
    });
    pass_on! { table:
        add DebugBreak add_breakpoint;
        add DebugReplace replace_breakpoints;
        add DebugDelete delete_breakpoints;
        add DebugResume resume;
        add DebugPause pause;
        add DebugEvaluate evaluate;
        add DebugGdb gdb;
        add DebugQuit quit;
        add_query DebugWait wait;
        add_query DebugStacks stacks;
        add_query DebugFrames frames;
        add_query DebugVariables variables;
        add_query DebugChildren children;
    }
}
