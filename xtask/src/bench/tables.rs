//! The figures as Markdown, padded so that it reads well in a terminal too.

use super::{
    BYTES_OF, CNNS, COMPARED, FLOAT, INSTRUCTIONS_OF, LOADED, M4, M55, Row, SMALL_CNNS, Setup, WORKLOADS,
};

/// What is measured, on which models, and the least gain for each and for their geometric mean.
type Target = (&'static str, &'static str, Setup, &'static [&'static str], f64, Option<f64>);

const TARGETS: [Target; 9] = [
    ("M55 instructions, CNNs", "instructions", M55, CNNS, 2.0, Some(2.3)),
    ("M55 estimated cycles, CNNs", "estimated_cycles", M55, CNNS, 1.6, Some(2.0)),
    ("M55 instructions, autoencoder", "instructions", M55, &["autoencoder"], 1.5, None),
    ("RAM, all five", "ram_bytes", M55, COMPARED, 2.0, Some(2.5)),
    ("Code, all five", "code_bytes", M55, COMPARED, 1.3, Some(2.0)),
    ("Code and model, all five", "flash_bytes", M55, COMPARED, 1.0, None),
    ("M4 instructions, small CNNs", "instructions", M4, SMALL_CNNS, 1.7, Some(2.0)),
    ("Float instructions, small CNNs", "instructions", FLOAT, SMALL_CNNS, 30.0, None),
    ("Loaded instructions, CNNs", "instructions", LOADED, CNNS, 1.3, Some(1.5)),
];

/// The first `labels` columns are aligned left, and the rest right.
pub fn markdown(header: &[&str], labels: usize, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<Vec<String>> =
        [header.iter().map(|&title| title.into()).collect()].into_iter().chain(rows).collect();
    let widths: Vec<_> = (0..header.len())
        .map(|at| lines.iter().map(|line| line[at].chars().count()).fold(3, usize::max))
        .collect();
    let rule = |(at, width): (usize, &usize)| "-".repeat(width - 1) + if at < labels { "-" } else { ":" };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());
    let cell = |(at, text): (usize, &String)| {
        if at < labels { format!("{text:<0$}", widths[at]) } else { format!("{text:>0$}", widths[at]) }
    };
    lines
        .iter()
        .map(|line| format!("| {} |\n", line.iter().enumerate().map(cell).collect::<Vec<_>>().join(" | ")))
        .collect()
}

pub fn verdict(is_met: bool) -> String {
    if is_met { "met" } else { "missed" }.into()
}

pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Rounded down, so that no gain is overstated.
pub fn times(gain: f64) -> String {
    format!("{:.2}×", (gain * 100.0).floor() / 100.0)
}

fn figures(row: &Row) -> Vec<String> {
    let count = |name: &str| {
        let gain =
            row.gain(name).filter(|_| name != "load_instructions").map(|gain| format!(" ({})", times(gain)));
        row.ours.get(name).map_or(String::new(), |&count| grouped(count) + &gain.unwrap_or_default())
    };
    let per_mac = |counts: &super::Counts| {
        counts.get("instructions").map(|&count| format!("{:.3}", count as f64 / row.ours["macs"] as f64))
    };
    let rest = [
        "estimated_cycles",
        "ram_bytes",
        "ram_and_input_bytes",
        "code_bytes",
        "flash_bytes",
        "load_instructions",
    ];
    let speed = [
        count("instructions"),
        per_mac(&row.ours).unwrap_or_default(),
        per_mac(&row.peer).unwrap_or_default(),
    ];
    [row.model, row.setup.name].map(String::from).into_iter().chain(speed).chain(rest.map(count)).collect()
}

fn against_target(rows: &[Row], (measure, count, setup, models, each, mean): Target) -> Vec<String> {
    let chosen = rows.iter().filter(|row| row.setup == setup && models.contains(&row.model));
    let gains: Vec<_> = chosen.filter_map(|row| row.gain(count)).collect();
    if gains.len() < models.len() {
        return [measure, "", "", "", "", "not measured"].map(String::from).into();
    }
    let least = gains.iter().copied().fold(f64::INFINITY, f64::min);
    let geometric = gains.iter().product::<f64>().powf(1.0 / gains.len() as f64);
    let met = verdict(least >= each && mean.is_none_or(|mean| geometric >= mean));
    let target = |gain: f64| format!("{gain:.1}×");
    vec![
        measure.into(),
        times(least),
        target(each),
        times(geometric),
        mean.map(target).unwrap_or_default(),
        met,
    ]
}

/// Each operator's short name and its instructions, and those for each float that it writes. Most costly first.
fn operators(row: &Row) -> Vec<(&str, u64, f64)> {
    let costs = row.ours.iter().filter_map(|(key, &count)| {
        let operator = key.strip_prefix(INSTRUCTIONS_OF)?;
        let floats = *row.ours.get(&format!("{BYTES_OF}{operator}"))? as f64 / 4.0;
        Some((operator.split([':', '.']).nth(2)?, count, count as f64 / floats))
    });
    let mut costs: Vec<_> = costs.collect();
    costs.sort_by_key(|cost| std::cmp::Reverse(cost.1));
    costs
}

fn workload(row: &Row) -> Vec<String> {
    let (total, macs) = (row.ours["instructions"], row.ours["macs"]);
    let shares: Vec<_> = operators(row)
        .iter()
        .take(3)
        .map(|(name, count, _)| format!("{name} {}%", 100 * count / total))
        .collect();
    let per_mac = if macs > 0 { format!("{:.2}", total as f64 / macs as f64) } else { String::new() };
    vec![
        row.model.into(),
        shares.join(", "),
        grouped(total),
        per_mac,
        grouped(row.ours["ram_bytes"]),
        grouped(row.ours["code_bytes"]),
    ]
}

fn by_operator(rows: &[Row]) -> [String; 2] {
    const MOST_FOR_EACH_ELEMENT: f64 = 2.0;
    let (workloads, elementwise): (Vec<_>, Vec<_>) =
        rows.iter().filter(|row| row.setup.by_operator).partition(|row| WORKLOADS.contains(&row.model));
    let each = |(name, _, each): (&str, u64, f64)| {
        let result = verdict(each <= MOST_FOR_EACH_ELEMENT);
        vec![name.into(), format!("{each:.2}"), format!("{MOST_FOR_EACH_ELEMENT:.1}"), result]
    };
    [
        markdown(
            &["Float, on the M55", "Most costly operators", "Instructions", "Per MAC", "RAM", "Code"],
            2,
            workloads.into_iter().map(workload),
        ),
        markdown(
            &["4,096 contiguous floats", "Instructions for each", "Target", "Result"],
            1,
            elementwise.into_iter().flat_map(operators).map(each),
        ),
    ]
}

pub fn all(rows: &[Row]) -> String {
    let columns = [
        "Model",
        "Build",
        "Instructions",
        "Per MAC",
        "Peer's",
        "Estimated cycles",
        "RAM",
        "RAM with input",
        "Code",
        "Code and model",
        "To load",
    ];
    let targets = ["Peer ÷ ours", "Least", "Target", "Geometric mean", "Target", "Result"];
    let mut tables = vec![
        markdown(&columns, 2, rows.iter().filter(|row| !row.setup.by_operator).map(figures)),
        markdown(&targets, 1, TARGETS.into_iter().map(|target| against_target(rows, target))),
    ];
    if rows.iter().any(|row| row.setup.by_operator) {
        tables.extend(by_operator(rows));
    }
    tables.join("\n")
}
