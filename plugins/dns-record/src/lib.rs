//! An external system: keeps a record in a DNS provider's HTTP API.

#[cfg(test)]
mod tests;

use pintle_sdk::{
    http::{Request, encode},
    prelude::*,
};

/// The provider cannot be watched, so it is asked this often whether the record is still right.
const RECHECK: Duration = Duration::from_secs(300);
const NOT_FOUND: u16 = 404;

type DnsRecord = Object<Record>;

/// A record at the DNS provider.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
struct Record {
    /// The domain name.
    #[schemars(length(min = 1, max = 253))]
    name: String,
    /// The type of record.
    #[serde(default)]
    r#type: Type,
    /// Its address, target or text.
    #[schemars(length(min = 1, max = 4096))]
    value: String,
    /// For how many seconds resolvers may keep it.
    #[serde(default = "default_ttl")]
    #[schemars(range(min = 1, max = 604_800))]
    ttl: u32,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Type {
    #[default]
    A,
    Aaaa,
    Cname,
    Txt,
}

fn default_ttl() -> u32 {
    300
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    url: String,
}

struct DnsRecords;

impl Operator for DnsRecords {
    type Parent = DnsRecord;

    fn manifest() -> Manifest<DnsRecord> {
        let crd = Crd::new("example.com/v1", "DnsRecord", "dnsrecords")
            .column(Column::text("Domain", ".spec.name"))
            .column(Column::text("Type", ".spec.type"))
            .column(Column::text("Value", ".spec.value"));
        Manifest::owner(crd).finalize(remove)
    }

    fn reconcile(record: &DnsRecord, cx: &Context) -> Result<Desired> {
        let found = cx.send(&request("GET", record, cx)?)?;
        let is_right = found.status != NOT_FOUND && found.success()?.json::<Record>().is_ok_and(|it| it == record.spec);
        if !is_right && !cx.dry_run() {
            cx.send(&request("PUT", record, cx)?.json(&record.spec))?.success()?;
            cx.event("Published", format_args!("{} was written to the provider", record.spec.name));
        }
        Ok(Desired::new().requeue_after(RECHECK))
    }
}

pintle_sdk::export!(DnsRecords);

/// It makes no child, so it works in a namespace that is being deleted too.
fn remove(record: &DnsRecord, cx: &Context) -> Result<Progress> {
    if !cx.dry_run() {
        let response = cx.send(&request("DELETE", record, cx)?)?;
        if response.status != NOT_FOUND {
            response.success()?;
        }
    }
    Ok(Progress::Done)
}

/// The record's id comes from the object and not its spec, so no edit can leave an old record behind.
fn request(method: &str, record: &DnsRecord, cx: &Context) -> Result<Request> {
    let Config { url } = cx.config()?;
    let no_token = || Error::invalid("InvalidConfig", "the registration's configSecret needs the key token");
    let token = cx.secret("token").ok_or_else(no_token)?;
    let id = encode(&format!("{}.{}", record.namespace(), record.name()));
    let request = Request::new(method, format!("{}/records/{id}", url.trim_end_matches('/')));
    Ok(request.header("authorization", format!("Bearer {}", String::from_utf8_lossy(&token).trim())))
}
