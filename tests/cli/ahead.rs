//! Cards are planned and built on work that has not landed.

use crate::fixture::{Fixture, has};

/// Card 1 is held, card 2 depends on it, and card 3 only shares a file with it.
fn on_a_held_card(config: &str) -> Fixture {
    let fx = Fixture::with(config).script("implement() { ls >$ROOT/seen-$PRD_CARD; write; }");
    fx.lites(&["Held --hold --file shared.txt --priority 0", "Dependant --after 1", "Rival --file shared.txt"]);
    fx.prd("run").exits(3);
    fx
}

#[test]
fn cards_are_built_on_a_held_one_and_land_only_after_it() {
    let fx = on_a_held_card("");
    assert_eq!(fx.statuses(), "review landing landing");
    has(&fx.read("../seen-2"), "card-1-1.txt");
    has(&fx.read("../seen-3"), "card-1-1.txt");
    has(&fx.reason(2), "lands after 1, which is in review");
    assert!(!fx.prd("diff 2").out.contains("card-1-1.txt"));
    fx.sh("prd merge 1; prd run");
    assert_eq!(fx.landed()[0], "1");
    assert_eq!(fx.statuses(), "done done done");
    assert_eq!(fx.calls(2), "implement 1, review 1");
}

#[test]
fn it_can_be_turned_off() {
    assert_eq!(on_a_held_card("ahead = false").statuses(), "review waiting conflict");
}

#[test]
fn a_dropped_cards_work_is_not_carried_onto_the_target() {
    let fx = on_a_held_card("");
    fx.prd("drop 1").exits(0);
    fx.prd("run").exits(3);
    assert_eq!(fx.landed(), ["3"]);
    assert_eq!(fx.sh("git log --format=%s main -- card-1-1.txt"), "");
    has(&fx.reason(2), "dropped");
}

#[test]
fn a_change_to_the_card_underneath_is_taken_in() {
    let fx = on_a_held_card("");
    fx.prd("answer 1 'One more thing'").exits(0);
    fx.prd("run").exits(3);
    has(&fx.sh("git ls-tree --name-only prd/2-dependant"), "card-1-fix.txt");
}

#[test]
fn merge_all_lands_a_stack_in_one_visit() {
    let fx = on_a_held_card("land = 'review'");
    assert_eq!(fx.statuses(), "review review review");
    fx.prd("merge --all").exits(0);
    assert_eq!(fx.landed()[0], "1");
    assert_eq!(fx.statuses(), "done done done");
}

#[test]
fn a_dependant_is_planned_from_the_plan_of_a_card_that_is_still_being_written() {
    let fx = Fixture::new().script("implement() { await_call '2 plan'; write; }");
    fx.sh("prd add First --ready; prd add Second --ready --after 1");
    fx.start("run").wait().exits(0);
    has(&fx.prompt(2, "plan", 1), "card-1-2.txt");
    assert_eq!(fx.landed(), ["1", "2"]);
}
