//! The commands that boot an image with semihosting: QEMU's, and those of Arm's Corstone simulators.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rushlight::ethosu::{Product, Variant};

use crate::cores::{Core, Simulator};

pub const QEMU: &str = "qemu-system-arm";
/// A Corstone simulator cuts a longer command line short.
const MAX_FVP_COMMAND_LINE: usize = 256;

/// A simulator that is known to be installed.
pub struct Machine {
    core: &'static Core,
    program: &'static str,
    npu: Option<Variant>,
}

impl Machine {
    /// `npu` is the one that the model needs.
    pub fn find(core: &'static Core, npu: Option<Variant>) -> Result<Self> {
        let program = match (&core.simulator, npu.map(Variant::product)) {
            (Simulator::Qemu(_), _) => QEMU,
            (Simulator::Fvp { board: "mps3", .. }, None | Some(Product::U55)) => {
                "FVP_Corstone_SSE-300_Ethos-U55"
            }
            (Simulator::Fvp { board: "mps3", .. }, Some(Product::U65)) => "FVP_Corstone_SSE-300_Ethos-U65",
            (Simulator::Fvp { board: "mps4", .. }, None | Some(Product::U85)) => "FVP_Corstone_SSE-320",
            (_, product) => bail!(
                "{} has no Ethos-{:?}: corstone-300 has the U55 and U65, and corstone-320 the U85",
                core.name,
                product.unwrap_or(Product::U55)
            ),
        };
        let remedy = match core.simulator {
            Simulator::Qemu(_) => "install the package qemu-system-arm",
            Simulator::Fvp { .. } => {
                "install Arm's Corstone simulator, or use --on cortex-m55, which needs only QEMU"
            }
        };
        which::which(program).ok().with_context(|| format!("{program} is not on PATH; {remedy}"))?;
        Ok(Self { core, program, npu })
    }

    /// The firmware gets `arguments`, and finds files from the working directory.
    pub fn command(&self, image: &Path, arguments: &[String]) -> Result<Command> {
        let quoted = |word: &String| {
            ensure!(
                !word.contains(['"', '\'']),
                "the runner's arguments cannot hold quotes, as {word:?} does"
            );
            Ok(if word.contains(char::is_whitespace) || word.is_empty() {
                format!("\"{word}\"")
            } else {
                word.clone()
            })
        };
        let words = ["runner".into()].map(Ok).into_iter().chain(arguments.iter().map(quoted));
        let line = words.collect::<Result<Vec<_>>>()?.join(" ");
        let mut command = Command::new(self.program);
        match self.core.simulator {
            Simulator::Qemu(machine) => {
                command.args(["-machine", machine, "-nodefaults", "-display", "none", "-kernel"]).arg(image);
                // QEMU warns of a network chip with nothing behind it. This network leads nowhere.
                command.args(["-nic", "user,restrict=on"]);
                // In a QEMU option, a doubled comma is a literal one.
                command
                    .arg("-semihosting-config")
                    .arg(format!("enable=on,target=native,arg={}", line.replace(',', ",,")));
            }
            Simulator::Fvp { board, .. } => {
                ensure!(
                    line.len() <= MAX_FVP_COMMAND_LINE,
                    "{} takes {MAX_FVP_COMMAND_LINE} bytes of arguments at most",
                    self.program
                );
                let subsystem = if board == "mps4" { "mps4_board.subsystem." } else { "" };
                let settings = [
                    format!("{board}_board.visualisation.disable-visualisation=1"),
                    format!("{board}_board.telnetterminal0.start_telnet=0"),
                    format!("{subsystem}cpu0.semihosting-enable=1"),
                    format!("{subsystem}cpu0.semihosting-cmd_line='{line}'"),
                ];
                let npu = self.npu.map(|npu| format!("{subsystem}ethosu.num_macs={}", npu.macs()));
                let display = (board == "mps4").then(|| "vis_hdlcd.disable_visualisation=1".into());
                for setting in settings.into_iter().chain(npu).chain(display) {
                    command.args(["-C", &setting]);
                }
                command.arg("-a").arg(image);
            }
        }
        Ok(command)
    }
}
