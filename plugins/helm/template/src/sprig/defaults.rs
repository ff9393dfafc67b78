//! Emptiness, choices and reflection.

use super::string;
use crate::Type::{Any, Bool, String as Text};
use crate::{Function, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("default", &[Any, Any], |_, args| {
        Ok(args.get(1).filter(|given| given.is_true()).unwrap_or(&args[0]).clone())
    })
    .variadic(),
    Function::new("empty", &[Any], |_, args| Ok((!args[0].is_true()).into())),
    Function::new("coalesce", &[Any], |_, args| Ok(args.iter().find(|arg| arg.is_true()).cloned().unwrap_or_default()))
        .variadic(),
    Function::new("all", &[Any], |_, args| Ok(args.iter().all(Value::is_true).into())).variadic(),
    Function::new("any", &[Any], |_, args| Ok(args.iter().any(Value::is_true).into())).variadic(),
    Function::new("ternary", &[Any, Any, Bool], |_, args| Ok(args[usize::from(!args[2].is_true())].clone())),
    Function::new("fail", &[Text], |_, args| Err(args[0].text().into_owned().into())),
    Function::new("typeOf", &[Any], |_, args| string(args[0].type_name())),
    Function::new("typeIs", &[Text, Any], |_, args| Ok((args[0].bytes() == args[1].type_name().as_bytes()).into())),
    Function::new("typeIsLike", &[Text, Any], |_, args| {
        let (wanted, name) = (args[0].text(), args[1].type_name());
        Ok((name == wanted || name.strip_prefix('*') == Some(&wanted)).into())
    }),
    Function::new("kindOf", &[Any], |_, args| string(args[0].kind())),
    Function::new("kindIs", &[Text, Any], |_, args| Ok((args[0].bytes() == args[1].kind().as_bytes()).into())),
    Function::new("deepEqual", &[Any, Any], |_, args| Ok(args[0].deep_equal(&args[1])?.into())),
];
