//! Parses what stands inside an action.

use super::lexer::{Keyword, Kind, Token};
use super::parser::Parser;
use super::{Command, Expression, Pipeline, Term, literal};
use crate::{Result, Str};

fn starts_term(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Bool | Character | Dot | Field | Identifier | Number | String | Variable | LeftParen)
        || kind == Keyword(self::Keyword::Nil)
}

fn is_constant_or_dot(expression: &Expression) -> bool {
    expression.fields.is_empty()
        && matches!(expression.term, Term::Bool(_) | Term::Dot | Term::Nil | Term::Number(_) | Term::String { .. })
}

impl Parser<'_> {
    /// Parses up to and including the token `end`.
    pub(super) fn pipeline(&mut self, context: &str, end: Kind) -> Result<Pipeline> {
        let offset = self.peek_after_space().start;
        let mut pipeline = Pipeline { offset, variables: Vec::new(), assigns: false, commands: Vec::with_capacity(1) };
        self.declarations(&mut pipeline, context)?;
        loop {
            let token = self.next_after_space();
            if token.kind == end {
                break;
            }
            if !starts_term(token.kind) {
                return Err(self.unexpected(token, context));
            }
            pipeline.commands.push(self.command(token)?);
        }

        let Some(later) = pipeline.commands.get(1..) else {
            return Err(self.error(format!("missing value for {context}")));
        };
        if let Some(stage) = later.iter().position(|command| is_constant_or_dot(&command.words[0])) {
            return Err(self.error(format!("non executable command in pipeline stage {}", stage + 2)));
        }
        Ok(pipeline)
    }

    fn declarations(&mut self, pipeline: &mut Pipeline, context: &str) -> Result<()> {
        while self.peek_after_space().kind == Kind::Variable {
            let variable = self.next();
            let adjacent = self.peek();
            let sign = self.peek_after_space();
            let is_comma = sign.kind == Kind::Sign && *self.text(sign) == *b",";
            if !is_comma && !matches!(sign.kind, Kind::Assign | Kind::Declare) {
                if adjacent.kind == Kind::Space {
                    self.put_back(adjacent);
                }
                self.put_back(variable);
                break;
            }

            self.next();
            pipeline.variables.push(self.text(variable));
            self.variables.push(self.text(variable));
            if !is_comma {
                pipeline.assigns = sign.kind == Kind::Assign;
                break;
            }
            if context != "range" || pipeline.variables.len() > 1 {
                return Err(self.error(format!("too many declarations in {context}")));
            }
            if !matches!(self.peek_after_space().kind, Kind::Variable | Kind::Close | Kind::RightParen) {
                return Err(self.error("range can only initialize variables"));
            }
        }
        Ok(())
    }

    fn command(&mut self, first: Token) -> Result<Command> {
        let mut words = Vec::with_capacity(if first.kind == Kind::Identifier { 3 } else { 1 });
        let mut token = first;
        loop {
            if starts_term(token.kind) {
                words.push(self.expression(token)?);
                token = self.next();
            }
            match token.kind {
                Kind::Space => token = self.next(),
                Kind::Pipe => break,
                Kind::Close | Kind::RightParen => {
                    self.put_back(token);
                    break;
                }
                _ => return Err(self.unexpected(token, "operand")),
            }
        }
        Ok(Command { offset: first.start, words })
    }

    fn expression(&mut self, first: Token) -> Result<Expression> {
        let mut expression = Expression { offset: first.start, term: self.term(first)?, fields: Str::default() };
        let mut fields = (first.kind == Kind::Field).then_some(first);
        if self.peek().kind == Kind::Field {
            expression.offset = self.peek().start;
        }
        while self.peek().kind == Kind::Field {
            let field = self.next();
            fields.get_or_insert(field).end = field.end;
        }
        if let Some(fields) = fields {
            if first.kind != Kind::Field && is_constant_or_dot(&expression) {
                return Err(self.error(format!("unexpected . after term {:?}", self.text(first))));
            }
            expression.fields = self.text(fields);
        }
        Ok(expression)
    }

    fn term(&mut self, token: Token) -> Result<Term> {
        let text = self.text(token);
        Ok(match token.kind {
            Kind::Dot | Kind::Field => Term::Dot,
            Kind::Bool => Term::Bool(*text == *b"true"),
            Kind::Identifier => match self.functions.position(&text) {
                Some(position) => Term::Function { name: text, position },
                None => return Err(self.error(format!("function {text:?} not defined"))),
            },
            Kind::Variable if text.len() == 1 || self.variables.contains(&text) => Term::Variable(text),
            Kind::Variable => return Err(self.error(format!("undefined variable {text:?}"))),
            Kind::Character | Kind::Number => {
                Term::Number(Box::new(literal::number(text).map_err(|error| self.error(error))?))
            }
            Kind::String => {
                Term::String { value: literal::string(&text).map_err(|error| self.error(error))?, written: text }
            }
            Kind::LeftParen => {
                let pipeline = self.nested(|parser| parser.pipeline("parenthesized pipeline", Kind::RightParen))?;
                Term::Pipeline(Box::new(pipeline))
            }
            _ => Term::Nil,
        })
    }
}
