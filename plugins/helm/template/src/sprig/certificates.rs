//! Makes certificates with the names, usages and lifetimes that Sprig gives them.

use std::net::IpAddr;
use std::time::Duration;

use x509_cert::builder::profile::BuilderProfile;
use x509_cert::builder::{self, Builder, CertificateBuilder};
use x509_cert::der::asn1::Ia5String;
use x509_cert::der::oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_SERVER_AUTH};
use x509_cert::der::referenced::OwnedToRef;
use x509_cert::der::{DateTime, Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName,
    SubjectKeyIdentifier,
};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::SubjectPublicKeyInfoRef;
use x509_cert::time::Validity;
use x509_cert::{Certificate, TbsCertificate};

use super::encoding::decode_base64;
use super::keys::{self, Fallible, Key};
use super::random;
use crate::Type::{Int, List, Named, String as Text};
use crate::time::SECOND;
use crate::{Context, Entropy, Error, Function, Object, Result, Str, Type, Value};

const PAIR: Type = Named("sprig.certificate");

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("genPrivateKey", &[Text], |context, args| {
        random::once(context, args, |generator| keys::generate(&args[0].text(), generator).map_err(plain))
    }),
    Function::new("genCA", &[Text, Int], authority),
    Function::new("genCAWithKey", &[Text, Int, Text], authority),
    Function::new("genSelfSignedCert", &[Text, List, List, Int], leaf),
    Function::new("genSelfSignedCertWithKey", &[Text, List, List, Int, Text], leaf),
    Function::new("genSignedCert", &[Text, List, List, Int, PAIR], leaf),
    Function::new("genSignedCertWithKey", &[Text, List, List, Int, PAIR, Text], leaf),
    Function::new("buildCustomCert", &[Text, Text], custom),
];

/// A certificate and its key, both in PEM.
struct Pair {
    certificate: Str,
    key: Str,
}

impl Object for Pair {
    fn type_name(&self) -> &str {
        PAIR.name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Cert", self.certificate.clone().into()), ("Key", self.key.clone().into())]
    }
}

fn plain(error: Box<dyn std::error::Error>) -> Error {
    Error::new(error.to_string())
}

fn parse_certificate(text: &[u8], variable: &str) -> Fallible<Certificate> {
    let block = pem::parse(text).map_err(|_| "unable to decode certificate")?;
    Ok(Certificate::from_der(block.contents())
        .map_err(|error| format!("error parsing certificate: {variable}: {error}"))?)
}

fn custom(_: &mut Context, args: &[Value]) -> Result<Value> {
    let certificate = decode_base64(args[0].bytes()).map_err(|_| "unable to decode base64 certificate")?;
    let key = decode_base64(args[1].bytes()).map_err(|_| "unable to decode base64 private key")?;
    parse_certificate(&certificate, "decodedCert.Bytes").map_err(plain)?;
    keys::find(&key).map_err(|error| format!("error parsing private key: {error}"))?;
    Ok(Value::object(Pair { certificate: certificate.into(), key: key.into() }))
}

struct Request<'a> {
    common_name: &'a [u8],
    alternative_names: Vec<GeneralName>,
    days: i64,
    is_authority: bool,
    /// With none, the certificate signs itself.
    issuer: Option<&'a Pair>,
    /// With none, a new one is made.
    key: Option<&'a Str>,
}

fn authority(context: &mut Context, args: &[Value]) -> Result<Value> {
    let request = Request {
        common_name: args[0].bytes(),
        alternative_names: Vec::new(),
        days: args[1].int(),
        is_authority: true,
        issuer: None,
        key: args.get(2).and_then(Value::as_str),
    };
    issue_once(context, args, &request)
}

fn leaf(context: &mut Context, args: &[Value]) -> Result<Value> {
    let request = Request {
        common_name: args[0].bytes(),
        alternative_names: alternative_names(&args[1], &args[2])?,
        days: args[3].int(),
        is_authority: false,
        issuer: args.get(4).and_then(Value::downcast),
        key: args.last().and_then(Value::as_str),
    };
    issue_once(context, args, &request)
}

fn alternative_names(addresses: &Value, hosts: &Value) -> Result<Vec<GeneralName>> {
    let strings = |list: &Value, context: &str| {
        let text = |item: &Value| match item {
            Value::String(text) => Ok(text.to_string()),
            _ => Err(format!("{context}: {} is not a string", item.to_text()?).into()),
        };
        list.as_list().map_or(&[][..], |list| list).iter().map(text).collect::<Result<Vec<_>>>()
    };
    let mut names = Vec::new();
    for address in strings(addresses, "error parsing ip")? {
        names
            .push(address.parse::<IpAddr>().map_err(|_| format!("error parsing ip: {address}"))?.to_canonical().into());
    }
    let address_count = names.len();
    for host in strings(hosts, "error processing alternate dns name")? {
        let not_ascii = |_| format!("error creating certificate: x509: {host:?} cannot be encoded as an IA5String");
        names.push(GeneralName::DnsName(Ia5String::new(&host).map_err(not_ascii)?));
    }
    // Go checks the addresses first, and writes them last.
    names.rotate_left(address_count);
    Ok(names)
}

/// The text to remember is the certificate followed by the key.
fn issue_once(context: &Context, args: &[Value], request: &Request) -> Result<Value> {
    const END: &str = "-----END CERTIFICATE-----\n";
    let text = context.unrepeatable(args, &|entropy| request.issue(entropy).map_err(plain))?;
    let (certificate, key) =
        text.split_at(text.find(END).ok_or("the remembered result is no certificate")? + END.len());
    Ok(Value::object(Pair { certificate: certificate.into(), key: key.into() }))
}

impl Request<'_> {
    fn issue(&self, entropy: &Entropy) -> Fallible<String> {
        let mut generator = random::generator(entropy);
        let given = self.key.map(|key| Key::from_pem(key).map_err(|error| format!("parsing private key: {error}")));
        let given = given.transpose()?;
        let issuer = self.issuer.map(Issuer::parse).transpose()?;
        let key = given.map_or_else(|| Key::rsa(&mut generator, 2048), Ok)?;
        let serial = SerialNumber::new(&random::bytes::<16>(&mut generator))?;
        let certificate = self.sign(&key, issuer.as_ref(), serial, entropy.unix_nanos);
        let certificate = certificate.map_err(|error| format!("error creating certificate: {error}"))?;
        Ok(keys::encode_pem("CERTIFICATE", &certificate.to_der()?) + &key.to_pem()?)
    }

    fn subject(&self) -> Fallible<Name> {
        if self.common_name.is_empty() {
            return Ok(Name::default());
        }
        // Every byte is escaped, so that a comma cannot add an attribute.
        let escaped: String = self.common_name.iter().map(|byte| format!("\\{byte:02x}")).collect();
        Ok(format!("CN={escaped}").parse()?)
    }

    fn validity(&self, now: i64) -> Fallible<Validity> {
        let time = |seconds: i64| -> Fallible<_> {
            Ok(DateTime::from_unix_duration(Duration::from_secs(seconds.try_into()?))?.into())
        };
        let lifetime = self.days.wrapping_mul(24 * 3600 * SECOND);
        Ok(Validity::new(time(now / SECOND)?, time(now / SECOND + lifetime / SECOND)?))
    }

    fn sign(&self, key: &Key, issuer: Option<&Issuer>, serial: SerialNumber, now: i64) -> Fallible<Certificate> {
        let parent = issuer.map(|issuer| issuer.certificate.tbs_certificate());
        let signer = issuer.map_or(key, |issuer| &issuer.key);
        if let Some(parent) = parent
            && parent.subject_public_key_info().subject_public_key != signer.public()?.subject_public_key
        {
            return Err("x509: provided PrivateKey doesn't match parent's PublicKey".into());
        }
        let subject = self.subject()?;
        let parties = Parties { issuer: parent.map_or(&subject, TbsCertificate::subject).clone(), subject };
        let names_differ = parties.issuer.to_string() != parties.subject.to_string();
        let public_key = key.public()?;
        let key_id = SubjectKeyIdentifier::try_from(public_key.owned_to_ref())?;
        let mut builder = CertificateBuilder::new(parties, serial, self.validity(now)?, public_key)?;

        let mut usages = KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment;
        if self.is_authority {
            usages |= KeyUsages::KeyCertSign;
        }
        builder.add_extension(&KeyUsage(usages))?;
        builder.add_extension((false, &ExtendedKeyUsage(vec![ID_KP_SERVER_AUTH, ID_KP_CLIENT_AUTH])))?;
        builder.add_extension(&BasicConstraints { ca: self.is_authority, path_len_constraint: None })?;
        if self.is_authority {
            builder.add_extension(&key_id)?;
        }
        if let Some(parent) = parent.filter(|_| names_differ)
            && let Some((_, SubjectKeyIdentifier(id))) = parent.get_extension()?
        {
            builder.add_extension(&AuthorityKeyIdentifier { key_identifier: Some(id), ..Default::default() })?;
        }
        if !self.alternative_names.is_empty() {
            builder.add_extension(&SubjectAltName(self.alternative_names.clone()))?;
        }
        Ok(match signer {
            Key::Rsa(key) => builder.build(&rsa::pkcs1v15::SigningKey::<sha2::Sha256>::new((**key).clone()))?,
            Key::P256(key) => builder.build::<_, p256::ecdsa::DerSignature>(&p256::ecdsa::SigningKey::from(key))?,
            Key::Ed25519(key) => builder.build(&**key)?,
        })
    }
}

struct Issuer {
    certificate: Certificate,
    key: Key,
}

impl Issuer {
    fn parse(pair: &Pair) -> Fallible<Self> {
        let certificate = parse_certificate(&pair.certificate, "decodedSignerCert.Bytes")?;
        Ok(Self {
            certificate,
            key: Key::from_pem(&pair.key).map_err(|error| format!("error parsing private key: {error}"))?,
        })
    }
}

/// The library's own profiles are for public CAs. This one names the two parties, and adds nothing.
struct Parties {
    subject: Name,
    issuer: Name,
}

impl BuilderProfile for Parties {
    fn get_issuer(&self, _: &Name) -> Name {
        self.issuer.clone()
    }

    fn get_subject(&self) -> Name {
        self.subject.clone()
    }

    fn build_extensions(
        &self,
        _: SubjectPublicKeyInfoRef<'_>,
        _: SubjectPublicKeyInfoRef<'_>,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}
