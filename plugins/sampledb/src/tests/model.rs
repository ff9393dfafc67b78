//! A model of the members, their scripts and the host, in which events come in any order.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    decide::{Progress, Step, View},
    record::{MAX_MEMBERS, Member, Record, Stage},
};

pub const BAD_IMAGE: u32 = u32::MAX;

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}

#[derive(Clone, Default)]
pub struct Node {
    pub image: Option<u32>,
    pub up: bool,
    /// What its volume holds: the writes, the newest record it has heard of, and the term of the data.
    pub log: Option<Vec<u32>>,
    record: Option<Record>,
    term: u64,
    leads: bool,
    /// Writes that it has made and not yet acknowledged.
    waiting: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Order {
    Started,
    /// The primary was seen to follow the record, with a log of this length.
    Measured(usize),
    Ended(Progress),
}

pub struct Model {
    pub decide: fn(&Record, &View) -> Step,
    pub size: Member,
    pub image: u32,
    pub now_ms: u64,
    pub nodes: Vec<Node>,
    /// Every record ever stored. Its index is its resource version.
    pub records: Vec<Record>,
    pub acknowledged: Vec<u32>,
    orders: BTreeMap<usize, Order>,
    writes: u32,
    /// The highest term in which a member has led.
    newest_term: u64,
}

impl Model {
    pub fn new(size: Member, decide: fn(&Record, &View) -> Step) -> Self {
        let nodes = vec![Node::default(); MAX_MEMBERS.into()];
        let (records, orders) = (vec![Record::new(1, 1, size)], BTreeMap::new());
        Self {
            decide,
            size,
            image: 0,
            now_ms: 0,
            nodes,
            records,
            acknowledged: Vec::new(),
            orders,
            writes: 0,
            newest_term: 0,
        }
    }

    pub fn record(&self) -> &Record {
        self.records.last().unwrap()
    }

    pub fn node(&mut self, member: Member) -> &mut Node {
        &mut self.nodes[usize::from(member)]
    }

    pub fn view(&self, record: &Record) -> View {
        let those = |test: &dyn Fn(&Node) -> bool| -> BTreeSet<Member> {
            record.members.iter().copied().filter(|&member| test(&self.nodes[usize::from(member)])).collect()
        };
        let order = self.orders.iter().find(|&(&version, _)| self.records[version].epoch == record.epoch);
        View {
            now_ms: self.now_ms,
            size: self.size,
            ready: those(&|node| node.up && node.log.is_some()),
            failed: those(&|node| node.image == Some(BAD_IMAGE)),
            outdated: those(&|node| node.image.is_some_and(|image| image != self.image)),
            order: if let Some((_, Order::Ended(progress))) = order { *progress } else { Progress::Pending },
            restore: None,
        }
    }

    /// A pass that read the record at `version`, which need not be the last.
    pub fn pass(&mut self, version: usize, view: &View) -> Step {
        let record = self.records[version].clone();
        let is_latest = version + 1 == self.records.len();
        let image = self.image;
        for member in (0..MAX_MEMBERS).filter(|_| is_latest) {
            let node = self.node(member);
            node.image = record.members.contains(&member).then(|| node.image.unwrap_or(image));
            node.up &= node.image.is_some();
        }
        let ordered = self.orders.keys().any(|&earlier| self.records[earlier].epoch == record.epoch);
        if record.stage != Stage::New && !record.proven && !ordered {
            self.orders.insert(version, Order::Started);
        }
        let step = (self.decide)(&record, view);
        match &step {
            Step::Store(next) if is_latest => self.records.push(next.clone()),
            Step::Update(members) => members.iter().for_each(|&member| {
                self.node(member).image = Some(image);
                self.crash(member);
            }),
            _ => {}
        }
        step
    }

    pub fn crash(&mut self, member: Member) {
        self.node(member).up = false;
        self.node(member).waiting.clear();
    }

    /// A new container finds the stored record in its volume mount.
    pub fn start(&mut self, member: Member) {
        if !self.node(member).up && self.node(member).image.is_some_and(|image| image != BAD_IMAGE) {
            self.node(member).up = true;
            self.deliver(member, self.records.len() - 1);
        }
    }

    pub fn lose_volume(&mut self, member: Member) {
        *self.node(member) = Node { image: self.node(member).image, ..Node::default() };
    }

    /// `offer` and `lead` in member.sh.
    pub fn deliver(&mut self, member: Member, version: usize) {
        let offered = self.records[version].clone();
        let node = &mut self.nodes[usize::from(member)];
        if !node.up || node.record.as_ref().is_some_and(|known| known.epoch >= offered.epoch) {
            return;
        }
        if offered.primary == member && offered.stage == Stage::New && node.log.is_none() {
            node.log = Some(Vec::new());
        }
        node.leads = offered.primary == member && node.log.is_some() && node.term + 1 >= offered.term;
        if node.leads {
            node.term = offered.term;
            self.newest_term = self.newest_term.max(offered.term);
        } else {
            node.waiting.clear();
        }
        node.record = Some(offered);
    }

    /// The primary that a standby is linked to, if both are up and in the same term.
    fn source_of(&self, member: Member) -> Option<&Node> {
        let node = &self.nodes[usize::from(member)];
        let record = node.record.as_ref().filter(|record| node.up && record.primary != member)?;
        Some(&self.nodes[usize::from(record.primary)])
            .filter(|source| source.up && source.leads && source.term == record.term)
    }

    /// A standby drops what the primary lacks and takes up to `count` writes. One with no data clones.
    pub fn replicate(&mut self, member: Member, count: usize) {
        let Some(Node { log: Some(source), term, .. }) = self.source_of(member).cloned() else { return };
        let node = self.node(member);
        let shared =
            node.log.as_ref().map_or(source.len(), |own| own.iter().zip(&source).take_while(|(a, b)| a == b).count());
        node.log = Some(source[..source.len().min(shared.saturating_add(count))].to_vec());
        node.term = term;
    }

    /// How much of its primary's log a standby has confirmed.
    fn confirmed(&self, primary: &Node, standby: Member) -> Option<usize> {
        let node = &self.nodes[usize::from(standby)];
        self.source_of(standby).filter(|source| std::ptr::eq(*source, primary) && node.term == primary.term)?;
        Some(node.log.as_ref()?.len())
    }

    /// A client may still be connected to any member, whatever the Services say.
    pub fn write(&mut self, member: Member) {
        self.writes += 1;
        let (write, open) = (self.writes, self.record().stage == Stage::Serving);
        let node = self.node(member);
        if let Some(log) = node.log.as_mut().filter(|_| open && node.up && node.leads) {
            log.push(write);
            node.waiting.push(write);
        }
    }

    pub fn acknowledge(&mut self, member: Member) -> Result<(), String> {
        let node = &self.nodes[usize::from(member)];
        let (Some(log), Some(record), Some(&write)) = (&node.log, &node.record, node.waiting.first()) else {
            return Ok(());
        };
        let safe = record.partner.map_or(log.len(), |partner| self.confirmed(node, partner).unwrap_or(0));
        if !log[..safe].contains(&write) {
            return Ok(());
        }
        if self.newest_term > node.term {
            return Err(format!("member {member} acknowledges a write after its successor has taken over"));
        }
        self.node(member).waiting.remove(0);
        self.acknowledged.push(write);
        Ok(())
    }

    pub fn unfinished_orders(&self) -> Vec<usize> {
        self.orders.iter().filter(|(_, order)| !matches!(order, Order::Ended(_))).map(|(&version, _)| version).collect()
    }

    /// One step of order.sh.
    pub fn advance_order(&mut self, version: usize) {
        let record = &self.records[version];
        let primary = &self.nodes[usize::from(record.primary)];
        if !(primary.up && primary.leads && primary.record.as_ref().is_some_and(|known| known.epoch == record.epoch)) {
            return;
        }
        let next = match self.orders[&version] {
            Order::Started => Order::Measured(primary.log.as_ref().map_or(0, Vec::len)),
            Order::Measured(length)
                if record.partner.is_none_or(|partner| self.confirmed(primary, partner) >= Some(length)) =>
            {
                Order::Ended(Progress::Succeeded)
            }
            unchanged => unchanged,
        };
        self.orders.insert(version, next);
    }

    pub fn expire_order(&mut self, version: usize) {
        self.orders.insert(version, Order::Ended(Progress::Failed));
    }

    /// The newest member to lead holds every write that was ever acknowledged.
    pub fn check(&self) -> Result<(), String> {
        let newest_term = self.newest_term;
        let Some(leader) = self.nodes.iter().find(|node| node.leads && node.term == newest_term) else { return Ok(()) };
        let log = leader.log.as_ref().unwrap();
        match self.acknowledged.iter().find(|write| log.binary_search(write).is_err()) {
            Some(write) => {
                Err(format!("write {write} was acknowledged, and the primary of term {newest_term} lacks it"))
            }
            None => Ok(()),
        }
    }

    /// Lets everything that can happen without a fault happen once, and returns the host's step.
    pub fn calm_round(&mut self) -> Step {
        for member in 0..MAX_MEMBERS {
            self.start(member);
            self.deliver(member, self.records.len() - 1);
            self.replicate(member, usize::MAX);
        }
        self.unfinished_orders().into_iter().for_each(|version| self.advance_order(version));
        self.now_ms += 1000;
        self.pass(self.records.len() - 1, &self.view(self.record()))
    }
}
