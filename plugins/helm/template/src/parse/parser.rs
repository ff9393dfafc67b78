//! Parses text, actions and the blocks that they form.

use std::rc::Rc;

use bstr::ByteSlice;

use super::lexer::{Keyword, Kind, Lexer, Token};
use super::{Control, ControlKind, Node, Source, TemplateCall, Tree, literal};
use crate::value::runes;
use crate::{Error, ErrorKind, Functions, Result, Str, format};

/// How deep blocks and parentheses may nest in one source.
const MAX_NESTING: usize = 100;

/// Parses a file into its own template and those that it defines.
pub(crate) fn file(source: &Rc<Source>, functions: &Functions) -> Result<Vec<Tree>> {
    let mut parser = Parser::new(source, 0, functions);
    let body = parser.top_level()?;
    parser.add(source.file.clone(), body)?;
    Ok(parser.trees)
}

/// Parses the body of the `define` at an offset, or else of the file.
pub(super) fn body(source: &Rc<Source>, define_offset: Option<usize>, functions: &Functions) -> Result<Vec<Node>> {
    let mut parser = Parser::new(source, define_offset.unwrap_or(0), functions);
    if define_offset.is_none() {
        return parser.top_level();
    }
    parser.expect(Kind::Open, "input")?;
    parser.expect(Kind::Keyword(Keyword::Define), "input")?;
    Ok(parser.definition()?.1)
}

pub(super) struct Parser<'a> {
    source: &'a Rc<Source>,
    pub functions: &'a Functions,
    lexer: Lexer<'a>,
    /// Tokens that were put back. The last comes next.
    returned: Vec<Token>,
    /// Go reports an error at the line of the token that it read last.
    newest_offset: usize,
    action_offset: Option<usize>,
    /// The variables in scope, but for `$`.
    pub variables: Vec<Str>,
    open_ranges: usize,
    nesting: usize,
    trees: Vec<Tree>,
    tree_positions: foldhash::HashMap<Str, usize>,
}

enum Item {
    Node(Node),
    Else,
    End,
}

impl<'a> Parser<'a> {
    fn new(source: &'a Rc<Source>, offset: usize, functions: &'a Functions) -> Self {
        Self {
            source,
            functions,
            lexer: Lexer::new(&source.text, offset),
            returned: Vec::new(),
            newest_offset: offset,
            action_offset: None,
            variables: Vec::new(),
            open_ranges: 0,
            nesting: 0,
            trees: Vec::new(),
            tree_positions: Default::default(),
        }
    }

    pub fn next(&mut self) -> Token {
        self.returned.pop().unwrap_or_else(|| {
            let token = self.lexer.next();
            self.newest_offset = token.start;
            token
        })
    }

    pub fn put_back(&mut self, token: Token) {
        self.returned.push(token);
    }

    pub fn peek(&mut self) -> Token {
        let token = self.next();
        self.put_back(token);
        token
    }

    pub fn next_after_space(&mut self) -> Token {
        let token = self.next();
        if token.kind == Kind::Space { self.next() } else { token }
    }

    pub fn peek_after_space(&mut self) -> Token {
        let token = self.next_after_space();
        self.put_back(token);
        token
    }

    fn expect(&mut self, kind: Kind, context: &str) -> Result<Token> {
        let token = self.next_after_space();
        if token.kind == kind { Ok(token) } else { Err(self.unexpected(token, context)) }
    }

    pub fn text(&self, token: Token) -> Str {
        self.source.text.slice(token.start..token.end)
    }

    #[cold]
    pub fn error(&self, error: impl Into<Error>) -> Error {
        let location = self.source.location(self.newest_offset);
        let heading = format!("template: {}:{}: ", location.file, location.line);
        error.into().located(ErrorKind::Parse, location, &heading)
    }

    #[cold]
    pub fn unexpected(&self, token: Token, context: &str) -> Error {
        let text = self.text(token);
        let found = match token.kind {
            Kind::Error => return self.lexer_error(token),
            Kind::End => "EOF".into(),
            Kind::Dot | Kind::Keyword(_) => format!("<{text}>"),
            _ if text.len() > 10 => {
                let length = runes(&text).take(10).map(|(_, bytes)| bytes.len()).sum();
                format!("{}...", format::quote(&text[..length]))
            }
            _ => format::quote(&text),
        };
        self.error(format!("unexpected {found} in {context}"))
    }

    fn lexer_error(&self, token: Token) -> Error {
        let message = &self.lexer.error;
        match self.action_offset.map(|offset| self.source.location(offset)) {
            Some(action) if action.line != self.source.location(token.start).line => {
                let place = if message.ends_with(" action") { "" } else { " in action" };
                self.error(format!("{message}{place} started at {}:{}", action.file, action.line))
            }
            _ => self.error(message.as_str()),
        }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("blocks and parentheses nest deeper than the limit of {MAX_NESTING} levels");
            return Err(self.error(message));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    fn add(&mut self, name: Str, body: Vec<Node>) -> Result<()> {
        let is_blank = |node: &Node| matches!(node, Node::Text { text, .. } if text.chars().all(char::is_whitespace));
        let is_empty = body.iter().all(is_blank);
        let position = *self.tree_positions.entry(name.clone()).or_insert(self.trees.len());
        let tree = Tree { name, source: self.source.clone(), is_empty, define_offset: None, body: body.into() };
        match self.trees.get_mut(position) {
            None => self.trees.push(tree),
            Some(earlier) if earlier.is_empty => *earlier = tree,
            Some(_) if is_empty => {}
            Some(_) => return Err(self.error(format!("template: multiple definition of template {:?}", tree.name))),
        }
        Ok(())
    }

    fn top_level(&mut self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        while self.peek().kind != Kind::End {
            let first = self.next();
            if first.kind == Kind::Open && self.peek_after_space().kind == Kind::Keyword(Keyword::Define) {
                self.next();
                let (name, body) = self.definition()?;
                self.add(name, body)?;
                continue;
            }
            self.put_back(first);
            match self.item()? {
                Item::Node(node) => nodes.push(node),
                Item::Else => return Err(self.error("unexpected {{else}}")),
                Item::End => return Err(self.error("unexpected {{end}}")),
            }
        }
        Ok(nodes)
    }

    fn definition(&mut self) -> Result<(Str, Vec<Node>)> {
        const CONTEXT: &str = "define clause";
        let (_, name) = self.template_name(CONTEXT)?;
        self.expect(Kind::Close, CONTEXT)?;
        Ok((name, self.template_body(CONTEXT)?))
    }

    fn template_name(&mut self, context: &str) -> Result<(usize, Str)> {
        let token = self.expect(Kind::String, context)?;
        Ok((token.start, literal::string(&self.text(token)).map_err(|error| self.error(error))?))
    }

    /// The body of a `define` or `block`, which sees no variable or `range` around it.
    fn template_body(&mut self, context: &str) -> Result<Vec<Node>> {
        let variables = std::mem::take(&mut self.variables);
        let open_ranges = std::mem::take(&mut self.open_ranges);
        self.action_offset = None;
        let (body, Item::End) = self.list()? else {
            return Err(self.error(format!("unexpected {{{{else}}}} in {context}")));
        };
        self.variables = variables;
        self.open_ranges = open_ranges;
        Ok(body)
    }

    /// The nodes up to an `else` or `end`, and which of the two it was.
    fn list(&mut self) -> Result<(Vec<Node>, Item)> {
        self.nested(|parser| {
            let mut nodes = Vec::new();
            while parser.peek().kind != Kind::End {
                match parser.item()? {
                    Item::Node(node) => nodes.push(node),
                    last => return Ok((nodes, last)),
                }
            }
            Err(parser.error("unexpected EOF"))
        })
    }

    fn item(&mut self) -> Result<Item> {
        let token = self.next();
        match token.kind {
            Kind::Text => Ok(Item::Node(Node::Text { offset: token.start, text: self.text(token) })),
            Kind::Open => {
                self.action_offset = Some(token.start);
                let item = self.action();
                self.action_offset = None;
                item
            }
            _ => Err(self.unexpected(token, "input")),
        }
    }

    fn action(&mut self) -> Result<Item> {
        let token = self.next_after_space();
        Ok(Item::Node(match token.kind {
            Kind::Keyword(Keyword::End) => return self.expect(Kind::Close, "end").map(|_| Item::End),
            Kind::Keyword(Keyword::Else) => {
                if !matches!(self.peek_after_space().kind, Kind::Keyword(Keyword::If | Keyword::With)) {
                    self.expect(Kind::Close, "else")?;
                }
                return Ok(Item::Else);
            }
            Kind::Keyword(Keyword::If) => self.control(ControlKind::If)?,
            Kind::Keyword(Keyword::With) => self.control(ControlKind::With)?,
            Kind::Keyword(Keyword::Range) => self.control(ControlKind::Range)?,
            Kind::Keyword(Keyword::Break) => self.jump("{{break}}", Node::Break)?,
            Kind::Keyword(Keyword::Continue) => self.jump("{{continue}}", Node::Continue)?,
            Kind::Keyword(Keyword::Template) => self.template()?,
            Kind::Keyword(Keyword::Block) => self.block()?,
            _ => {
                self.put_back(token);
                Node::Action(self.pipeline("command", Kind::Close)?)
            }
        }))
    }

    fn jump(&mut self, context: &str, node: Node) -> Result<Node> {
        self.expect(Kind::Close, context)?;
        if self.open_ranges == 0 {
            return Err(self.error(format!("{context} outside {{{{range}}}}")));
        }
        Ok(node)
    }

    fn control(&mut self, kind: ControlKind) -> Result<Node> {
        let (context, chained_by) = match kind {
            ControlKind::If => ("if", Some(Kind::Keyword(Keyword::If))),
            ControlKind::With => ("with", Some(Kind::Keyword(Keyword::With))),
            ControlKind::Range => ("range", None),
        };
        let outer_variables = self.variables.len();
        let ranges = usize::from(kind == ControlKind::Range);
        let mut branches = Vec::with_capacity(1);
        let otherwise = loop {
            let pipeline = self.pipeline(context, Kind::Close)?;
            self.open_ranges += ranges;
            let (body, last) = self.list()?;
            self.open_ranges -= ranges;
            branches.push((pipeline, body));
            if matches!(last, Item::End) {
                break Vec::new();
            }
            if Some(self.peek().kind) != chained_by {
                let (body, Item::End) = self.list()? else { return Err(self.error("expected end; found {{else}}")) };
                break body;
            }
            self.next();
        };
        self.variables.truncate(outer_variables);
        Ok(Node::Control(Control { kind, branches, otherwise }))
    }

    fn template(&mut self) -> Result<Node> {
        const CONTEXT: &str = "template clause";
        let (offset, name) = self.template_name(CONTEXT)?;
        let data = if self.peek_after_space().kind == Kind::Close {
            self.next();
            None
        } else {
            Some(self.pipeline(CONTEXT, Kind::Close)?)
        };
        Ok(Node::Template(TemplateCall { offset, name, data }))
    }

    fn block(&mut self) -> Result<Node> {
        const CONTEXT: &str = "block clause";
        let (offset, name) = self.template_name(CONTEXT)?;
        let data = Some(self.pipeline(CONTEXT, Kind::Close)?);
        let body = self.template_body(CONTEXT)?;
        self.add(name.clone(), body)?;
        Ok(Node::Template(TemplateCall { offset, name, data }))
    }
}
