//! Estimates Cortex-M55 cycles: each basic block's steady-state cost in LLVM's model of the core,
//! times the number of times that it ran. Memory has no wait states in that model.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::firmware::output_of;
use crate::meter::Phase;
use crate::session::Session;

const MCA: &str = "llvm-mca-22";
const OBJDUMP: &str = "llvm-objdump-22";
const ITERATIONS: u64 = 20;
const CONDITIONS: [&str; 15] =
    ["", "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

/// The model has no costs for changes of flow. Gives such an instruction's, and its condition.
fn flow_cost(text: &str) -> Option<(u64, &'static str)> {
    let (mnemonic, operands) = text.split_once('\t').unwrap_or((text, ""));
    let mnemonic = mnemonic.split('.').next()?;
    let condition = |stems: &[&str]| {
        CONDITIONS
            .into_iter()
            .find(|end| mnemonic.strip_suffix(end).is_some_and(|stem| stems.contains(&stem)))
    };
    match mnemonic {
        "le" | "letp" => Some((0, "")),
        "dls" | "dlstp" | "wls" | "wlstp" => Some((1, "")),
        _ if operands.starts_with("pc,") || operands.ends_with("pc}") => {
            Some((2, condition(&["pop", "ldr", "ldm", "mov", "add"])?))
        }
        _ => Some((2, condition(&["b", "bl", "bx", "blx", "cbz", "cbnz", "tbb", "tbh"])?)),
    }
}

/// Each instruction's text, with the number of times that it ran.
fn disassemble(session: &Session, phase: &Phase) -> Result<Vec<(String, u64)>> {
    let options = ["--disassemble", "--no-show-raw-insn", "--mcpu=cortex-m55", "--triple=thumbv8.1m.main"];
    let listing = output_of(Command::new(OBJDUMP).args(options).arg(session.image()))?;
    let instruction = |line: &str| {
        let (address, text) = line.split_once(':')?;
        // The model has no cost for moving float flags, so a move of one cycle stands in for it.
        let text = text.split(['@', '<']).next()?.trim();
        let text = text
            .strip_suffix("\tAPSR_nzcv, fpscr")
            .map_or(text.into(), |mnemonic| mnemonic.replace("vmrs", "nop"));
        Some((u64::from_str_radix(address.trim(), 16).ok()?, (text, 0)))
    };
    let mut instructions: BTreeMap<_, _> = listing.lines().filter_map(instruction).collect();
    for block in &phase.0 {
        instructions
            .range_mut(block.address..)
            .take(block.instructions as usize)
            .for_each(|(_, (_, runs))| *runs += block.runs);
    }
    Ok(instructions.into_values().collect())
}

/// `None`, with a note, if LLVM 22 is not installed.
pub fn estimate(session: &Session, phase: &Phase) -> Result<Option<u64>> {
    if Command::new(MCA).arg("--version").output().is_err() {
        eprintln!("note: cycles are not estimated, because {MCA} is not installed");
        return Ok(None);
    }
    let (mut source, mut runs_of_regions, mut flow_cycles) = (String::new(), Vec::new(), 0);
    let instructions = disassemble(session, phase)?;
    for block in
        instructions.chunk_by(|a, b| a.1 == b.1 && flow_cost(&a.0).is_none()).filter(|block| block[0].1 > 0)
    {
        let (mut lines, runs): (Vec<_>, _) =
            (block.iter().map(|(text, _)| text.clone()).collect(), block[0].1);
        if let Some((cost, condition)) = flow_cost(&block[block.len() - 1].0) {
            flow_cycles += cost * runs;
            lines.pop();
            // An IT block must keep its length.
            let in_it_block = lines.iter().rev().zip(1..).any(|(line, distance)| {
                line.split('\t').next().is_some_and(|word| word.starts_with("it") && word.len() > distance)
            });
            lines.extend(in_it_block.then(|| format!("nop{condition}")));
        }
        if !lines.is_empty() {
            source += &format!("# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n", lines.join("\n"));
            runs_of_regions.push(runs);
        }
    }
    fs::write(session.file("blocks.s"), source)?;
    let mut mca = Command::new(MCA);
    mca.args([
        "-mtriple=thumbv8.1m.main-none-eabihf",
        "-mcpu=cortex-m55",
        "-all-views=false",
        "-summary-view",
    ]);
    let report = output_of(mca.arg(format!("-iterations={ITERATIONS}")).arg(session.file("blocks.s")))?;
    let totals = report
        .lines()
        .filter_map(|line| line.strip_prefix("Total Cycles:"))
        .map(|cycles| cycles.trim().parse::<u64>());
    let totals = totals.collect::<Result<Vec<_>, _>>().context("llvm-mca's report is garbled")?;
    ensure!(totals.len() == runs_of_regions.len(), "llvm-mca left out some blocks");
    let cycles: u64 = totals.iter().zip(&runs_of_regions).map(|(total, runs)| total * runs).sum();
    Ok(Some(cycles / ITERATIONS + flow_cycles))
}

#[cfg(test)]
mod tests {
    use super::flow_cost;

    #[test]
    fn only_changes_of_flow_have_a_fixed_cost() {
        assert_eq!(flow_cost("bls.w\t0x10"), Some((2, "ls")));
        assert_eq!(flow_cost("popeq\t{r4, pc}"), Some((2, "eq")));
        assert_eq!(flow_cost("letp\tlr, 0x10"), Some((0, "")));
        assert_eq!(flow_cost("dlstp.8\tlr, r0"), Some((1, "")));
        for text in ["bic\tr0, r1", "bfi\tr0, r1, #0, #1", "ldr\tr0, [pc, #0x4]", "pop\t{r4, r5}"] {
            assert_eq!(flow_cost(text), None, "{text}");
        }
    }
}
