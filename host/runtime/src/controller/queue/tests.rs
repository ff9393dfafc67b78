use futures::FutureExt;

use super::*;

fn name(name: &str) -> Name {
    Name::new("n", name)
}

fn queue() -> Queue<u32> {
    Queue::new(Gauge::default())
}

fn now(queue: &Queue<u32>, workers: usize) -> Option<Turn<u32>> {
    queue.next(workers).now_or_never()
}

#[tokio::test]
async fn a_change_during_a_pass_brings_exactly_one_more_with_the_same_memory() {
    let queue = queue();
    queue.push(&name("a"), Priority::Change);
    let mut turn = now(&queue, 4).unwrap();
    *turn.memory = 7;
    queue.push(&name("a"), Priority::Change);
    queue.push(&name("a"), Priority::Change);
    assert!(now(&queue, 4).is_none());
    queue.finish(turn, Next::Never, None);
    let again = now(&queue, 4).unwrap();
    assert_eq!(*again.memory, 7);
    queue.finish(again, Next::Never, None);
    assert!(now(&queue, 4).is_none() && queue.is_idle());
}

#[tokio::test]
async fn the_echo_of_our_own_write_brings_no_pass_but_a_later_edit_does() {
    let queue = queue();
    for (latest, wanted) in [(5, false), (6, true)] {
        queue.push(&name("a"), Priority::Change);
        let turn = now(&queue, 4).unwrap();
        (5..=latest).for_each(|version| queue.push_version(&name("a"), Priority::Change, Some(version)));
        queue.finish(turn, Next::Never, Some(5));
        assert_eq!(now(&queue, 4).is_some(), wanted);
    }
}

#[tokio::test]
async fn an_edit_keeps_its_pass_when_our_own_earlier_write_is_announced_after_it() {
    let queue = queue();
    queue.push(&name("a"), Priority::Change);
    let turn = now(&queue, 4).unwrap();
    queue.push_version(&name("a"), Priority::Change, Some(8));
    queue.push_version(&name("a"), Priority::Change, Some(7));
    queue.finish(turn, Next::Never, Some(7));
    assert!(now(&queue, 4).is_some());
}

#[tokio::test]
async fn changes_go_ahead_of_resyncs_and_always_find_a_worker() {
    let queue = queue();
    ["a", "b", "c", "d"].iter().for_each(|parent| queue.push(&name(parent), Priority::Resync));
    let resyncs = [now(&queue, 4).unwrap(), now(&queue, 4).unwrap()];
    assert!(now(&queue, 4).is_none());
    queue.push(&name("d"), Priority::Change);
    assert_eq!(now(&queue, 4).unwrap().name, name("d"));
    resyncs.into_iter().for_each(|turn| queue.finish(turn, Next::Never, None));
    assert_eq!(now(&queue, 4).unwrap().name, name("c"));
    assert!(now(&queue, 4).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_throttle_delays_a_change_and_loses_neither_it_nor_the_timer() {
    let (queue, began) = (queue(), Instant::now());
    let throttled = Next::Throttled { pause: Duration::from_secs(2), then: Some(Duration::from_secs(60)) };
    queue.push(&name("a"), Priority::Change);
    queue.finish(queue.next(1).await, throttled, None);
    queue.push(&name("a"), Priority::Change);
    queue.finish(queue.next(1).await, throttled, None);
    assert_eq!(began.elapsed().as_secs(), 2);
    queue.next(1).await;
    assert_eq!(began.elapsed().as_secs(), 62);
}

#[tokio::test(start_paused = true)]
async fn only_the_latest_timer_fires() {
    let (queue, began) = (queue(), Instant::now());
    for seconds in [5, 60] {
        queue.push(&name("a"), Priority::Change);
        queue.finish(queue.next(1).await, Next::After(Duration::from_secs(seconds)), None);
    }
    queue.next(1).await;
    assert_eq!(began.elapsed().as_secs(), 60);
}
