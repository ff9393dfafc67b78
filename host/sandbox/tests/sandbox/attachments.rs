//! Data at the end of a component.

use pintle_model::attachment::{MAX_COUNT, append};
use pintle_sandbox::Attachments;

use crate::{shapes::PLAIN, support::file_of};

#[test]
fn attachments_are_parted_from_the_code_and_read_by_name() {
    let code = PLAIN.build();
    assert!(Attachments::find(file_of(&code)).unwrap().is_none());
    let (mut component, large) = (code.clone(), vec![7; 70_000]);
    append(&mut component, "empty", b"");
    append(&mut component, "charts/large", &large);

    let attachments = Attachments::find(file_of(&component)).unwrap().unwrap();
    assert_eq!(attachments.code_length(), code.len() as u64);
    let read = ["empty", "charts/large", "other"].map(|name| attachments.read(name).unwrap());
    assert_eq!(read, [Some(Vec::new()), Some(large), None]);
    // A file that is cut short is left for the compiler to refuse.
    assert!(Attachments::find(file_of(&component[..component.len() - 1])).unwrap().is_none());
}

#[test]
fn code_after_an_attachment_and_too_many_attachments_are_refused() {
    let refusal = |component: &[u8]| Attachments::find(file_of(component)).err().unwrap().message;
    let (code, mut component) = (PLAIN.build(), PLAIN.build());
    append(&mut component, "first", b"1");
    assert!(refusal(&[&component, &code[8..]].concat()).contains("must come last"));
    (0..MAX_COUNT).for_each(|number| append(&mut component, &number.to_string(), b""));
    assert!(refusal(&component).contains("more than 512 attachments"));
}
