//! How often bare `docker why` names an incident's cause, in how many tokens, and how fast.

use crate::measure::{Misses, Table, milliseconds, race, time_program};
use crate::support::incidents::{Incident, run_in_pid_namespace};
use crate::support::tokens::Tokens;
use crate::support::{Case, Lab, real};

const TARGET_PERCENT: f64 = 90.0;
const MOST_TOKENS: f64 = 150.0;
const PROJECT: &str = "shop";
const VIEWS: [&str; 2] = ["Engine on this kernel", "Engine in a virtual machine"];

#[derive(Default)]
struct Score {
    causes_named: usize,
    false_all_clears: usize,
    false_alarms: usize,
    /// The size of each answer for a broken stack.
    tokens: Vec<usize>,
}

impl Score {
    /// Counts an answer, and returns whether it is right.
    fn add(&mut self, incident: &Incident, answer: &str) -> bool {
        let is_all_clear = answer.starts_with("nothing is wrong");
        let reports_no_fault = is_all_clear || answer.starts_with("no fault found");
        if incident.healthy {
            self.false_alarms += usize::from(!reports_no_fault);
            return reports_no_fault;
        }
        let is_right = !reports_no_fault && incident.is_named_in(answer);
        self.causes_named += usize::from(is_right);
        self.false_all_clears += usize::from(is_all_clear);
        self.tokens.push(Tokens::of(answer).o200k);
        is_right
    }
}

pub fn accuracy() -> Misses {
    let incidents = Incident::all();
    let mut scores = [Score::default(), Score::default()];
    for incident in &incidents {
        let case = Lab::real().case();
        incident.stage(&case, PROJECT);
        let answers = [
            case.bash("docker why"),
            run_in_pid_namespace(&case, "docker why"),
        ];
        case.docker(&format!(
            "compose -p {PROJECT} --profile * down -v -t 0 --rmi local --remove-orphans"
        ));
        for ((score, answer), view) in scores.iter_mut().zip(answers).zip(VIEWS) {
            let text = &answer.assert_status(0).text;
            if !score.add(incident, text) {
                println!(
                    "{view}, {}:\n    {}",
                    incident.name,
                    text.replace('\n', "\n    ")
                );
            }
        }
    }
    report(&scores, &incidents)
}

fn report(scores: &[Score], incidents: &[Incident]) -> Misses {
    let mut misses = Misses::default();
    let healthy = incidents.iter().filter(|incident| incident.healthy).count();
    let broken = incidents.len() - healthy;
    let mut table = Table::new(&[
        "",
        "Cause named",
        "False all-clears",
        "False alarms",
        "Mean tokens",
        "Most",
    ]);
    for (score, view) in scores.iter().zip(VIEWS) {
        let most = score.tokens.iter().max().unwrap();
        table.row(&[
            &view,
            &format!("{} of {broken}", score.causes_named),
            &score.false_all_clears,
            &format!("{} of {healthy}", score.false_alarms),
            &(score.tokens.iter().sum::<usize>() / broken),
            most,
        ]);
        let missed = 100.0 * (broken - score.causes_named) as f64 / broken as f64;
        misses.at_most(
            &format!("{view}: the percentage missed"),
            missed,
            100.0 - TARGET_PERCENT,
        );
        misses.at_most(
            &format!("{view}: the count of false verdicts"),
            (score.false_all_clears + score.false_alarms) as f64,
            0.0,
        );
        misses.at_most(
            &format!("{view}: the longest answer"),
            *most as f64,
            MOST_TOKENS,
        );
    }
    table.print();
    misses
}

/// A server with a full log, a published port and limits, so that collecting its evidence has work to do.
fn add_servers(case: &Case, numbers: std::ops::Range<usize>) {
    let script = r#"for i in $(seq 1000); do echo "10.0.0.1 - - \"GET /item/$i HTTP/1.1\" 200 512"; done; exec nginx -g "daemon off;""#;
    for number in numbers {
        let name = case.name(&format!("web{number}"));
        let run = format!(
            "run -d --name {name} -p 80 -m 128m --stop-timeout 0 {} sh -c",
            real::NGINX
        );
        time_program(case.docker_command(&run).arg(script));
    }
}

pub fn speed() -> Misses {
    let mut misses = Misses::default();
    let case = Lab::real().case();
    let mut table = Table::new(&["Containers", "`why`", "`stats --no-stream`", "Ratio"]);
    let mut times = Vec::new();
    for numbers in [0..10, 10..100] {
        let count = numbers.end;
        add_servers(&case, numbers);
        let race = race(
            7,
            || time_program(&mut case.dtool(&["bash", "docker why"])),
            || time_program(&mut case.docker_command("stats --no-stream")),
        );
        table.row(&[
            &count,
            &milliseconds(race.dtool),
            &milliseconds(race.docker),
            &format!("{:.2}", race.ratio()),
        ]);
        times.push(race);
    }
    table.print();
    misses.at_most("on ten containers, the ratio", times[0].ratio(), 1.0);
    let growth = times[1].dtool.div_duration_f64(times[0].dtool);
    misses.at_most("the growth from 10 containers to 100", growth, 10.0);
    misses
}
