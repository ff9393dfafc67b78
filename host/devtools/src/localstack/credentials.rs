//! The keys and tokens of one cluster, made afresh for it.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{Result, Scratch};

pub(super) struct Credentials {
    pub ca_pem: String,
    pub admin_token: String,
    pub controller_token: String,
}

impl Credentials {
    /// Also writes the files that the API server's flags name.
    pub fn create(scratch: &Scratch) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "pintle-localstack-ca");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        scratch.write("ca.crt", authority.pem())?;

        let key = KeyPair::generate()?;
        let serving = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        scratch.write("serving.crt", serving.signed_by(&key, &authority)?.pem())?;
        scratch.write("serving.key", key.serialize_pem())?;

        let signer = KeyPair::generate()?;
        scratch.write("accounts.key", signer.serialize_pem())?;
        scratch.write("accounts.pub", signer.public_key_pem())?;

        let [admin_token, controller_token] = [(); 2].map(|()| hex::encode(rand::random::<[u8; 24]>()));
        let users = format!(
            "{admin_token},admin,admin,system:masters\n\
             {controller_token},system:kube-controller-manager,controllers,system:masters\n"
        );
        scratch.write("tokens.csv", users)?;
        Ok(Self { ca_pem: authority.pem(), admin_token, controller_token })
    }
}
