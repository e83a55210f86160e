//! Makes a seed's configuration and first cards.

use prd_engine::Setting;
use prd_model::Config;
use prd_sdd::{AgentTraits, Practice};

use crate::dice::Dice;
use crate::person::{self, Deed, Person};
use crate::simulation::Simulation;

pub fn from_seed(seed: u64, is_traced: bool) -> Simulation {
    let mut dice = Dice::new(seed);
    let mut toml = format!("test = 'test'\njobs = {}\n", dice.roll(1..7));
    let options = [
        (3, "test_jobs = 1"),
        (6, "ahead = false"),
        (10, "land = 'review'"),
        (6, "overlap = 'strict'"),
        (10, "engine = 'superpowers'"),
        (6, "limits.run_usd = 5.0"),
        (6, "limits.card_usd = 3.0"),
        (6, "limits.in_review = 1"),
        (
            3,
            "roles = { review = ['other', 'default'], implement = ['default', 'other'] }\nagents.other = { kind = 'codex', jobs = 2 }",
        ),
    ];
    options.iter().filter(|(odds, _)| dice.one_in(*odds)).for_each(|(_, line)| toml += &format!("{line}\n"));
    let config = Config::parse(&toml).expect("the options are valid");
    let traits = |name: &str| {
        let traits = AgentTraits { label: "simulated".into(), reports_cost: !dice.one_in(3), resumes: dice.one_in(2) };
        (name.to_owned(), traits)
    };
    let agents = config.agent_names().into_iter().map(traits).collect();
    let practice = Practice { config, agents, has_commit_hook: dice.one_in(5), has_message_hook: dice.one_in(5) };
    let setting = Setting { practice, ..Setting::default() };
    let mut simulation = Simulation::new(dice, setting);
    simulation.trace.is_on = is_traced;
    simulation.trace.note(0, || toml.replace('\n', "; "));
    simulation.person = Some(Person::new(simulation.dice.roll(1..40)));
    for earlier in 0..simulation.dice.roll(1..7) as usize {
        let request = person::add(&mut simulation.dice, earlier);
        simulation.trace.note(0, || Deed::Request(request.clone()).to_string());
        simulation.request(request);
    }
    simulation
}
