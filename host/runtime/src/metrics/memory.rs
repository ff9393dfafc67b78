//! The metrics of the memory budget.

use std::fmt;

use pintle_budget::{Budget, Purpose, Usage};
use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge};

use super::Output;

pub(super) fn encode(budget: &Budget, out: &mut Output) -> fmt::Result {
    let total = [(vec![], ConstGauge::new(budget.total() as i64))];
    out.family("pintle_memory_budget_bytes", "The memory that the host and its plugins may use.", total)?;

    let accounts = budget.usage();
    let labels = |account: &Usage| {
        let purpose = match account.purpose {
            Purpose::Passes => "passes",
            Purpose::Hooks => "hooks",
            Purpose::Compiles => "compiles",
            Purpose::Reads => "reads",
        };
        vec![("plugin", account.plugin.clone()), ("purpose", purpose.into())]
    };
    let reserved = accounts.iter().map(|account| (labels(account), ConstGauge::new(account.reserved as i64)));
    out.family("pintle_memory_reserved_bytes", "What is held of the memory budget.", reserved)?;
    let waited = accounts.iter().map(|account| (labels(account), ConstCounter::new(account.waited.as_secs_f64())));
    out.family("pintle_memory_wait_seconds", "Time that calls have waited for memory, added up.", waited)?;
    let shortages = accounts.iter().map(|account| (labels(account), ConstCounter::new(account.shortages)));
    out.family("pintle_memory_shortages", "Calls that were ended for lack of memory.", shortages)
}
