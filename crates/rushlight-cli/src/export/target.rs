//! The table of targets, and the options that change one.

use anyhow::{Context, Result, bail, ensure};
use rushlight_spec::CompileSpec;
use serde::{Deserialize, Serialize};

/// The Python package reads the same file.
const TABLE: &str = include_str!("../../../../python/rushlight/targets.json");

/// A row of the table, or one that options have changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target<'a> {
    pub name: &'a str,
    /// The emulated core that costs are given for.
    core: &'a str,
    pub spec: CompileSpec<'a>,
    quantization: Option<Quantization>,
    /// Unless this is off, a backend that has a delegate gives it all that it can run.
    #[serde(default = "on")]
    delegate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Quantization {
    per_channel: bool,
    int16: bool,
    integer_io: bool,
}

impl Default for Quantization {
    fn default() -> Self {
        Self { per_channel: true, int16: false, integer_io: false }
    }
}

fn on() -> bool {
    true
}

pub fn table() -> Vec<Target<'static>> {
    serde_json::from_str(TABLE).expect("the table of targets is valid")
}

fn named(name: &str) -> Result<Target<'static>> {
    let names = || table().iter().map(|target| target.name).collect::<Vec<_>>().join(", ");
    let found = table().into_iter().find(|target| target.name == name);
    found.with_context(|| format!("unknown target '{name}'; choose one of {}", names()))
}

impl Target<'_> {
    pub fn is_quantized(&self) -> bool {
        self.quantization.is_some()
    }

    pub fn is_delegated(&self) -> bool {
        self.delegate && !matches!(self.spec, CompileSpec::Portable | CompileSpec::CortexM { .. })
    }

    pub fn arithmetic(&self) -> &'static str {
        self.quantization.map_or("float", |quantization| if quantization.int16 { "int16" } else { "int8" })
    }
}

/// The spellings with underscores are those of Arm's `aot_arm_compiler`.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// `portable` for float, a core such as cortex-m55, an NPU such as ethos-u55-128, TOSA-1.0+INT or vgf
    #[arg(short, long, required_unless_present = "list_targets")]
    target: Option<String>,
    /// Quantise, which is the default for every target but portable, TOSA-1.0+FP and vgf
    #[arg(short, long, overrides_with = "no_quantize")]
    quantize: bool,
    /// Stay in float
    #[arg(long)]
    no_quantize: bool,
    /// One scale for each weight tensor, rather than for each output channel
    #[arg(long)]
    per_tensor: bool,
    /// Int16 activations, for an Ethos-U or vgf
    #[arg(long)]
    int16: bool,
    /// Take and give integers, leaving the quantising to the caller
    #[arg(long)]
    int8_io: bool,
    /// Delegate, which is the default for an Ethos-U, TOSA and vgf
    #[arg(short, long, overrides_with = "no_delegate")]
    delegate: bool,
    /// Quantise for the delegate, but leave every operator on the CPU
    #[arg(long)]
    no_delegate: bool,
    /// Vela's system configuration
    #[arg(long, visible_alias = "system_config", value_name = "NAME")]
    system_config: Option<String>,
    /// Vela's memory mode
    #[arg(long, visible_alias = "memory_mode", value_name = "NAME")]
    memory_mode: Option<String>,
    /// The Vela configuration file that defines those two
    #[arg(long, visible_alias = "config", value_name = "FILE")]
    vela_config: Option<String>,
}

impl TargetArgs {
    /// Refuses any option that the target does not have.
    pub fn resolve(&self) -> Result<Target<'_>> {
        let mut target = named(self.target.as_deref().unwrap_or_default())?;
        self.choose_vela_settings(&mut target)?;
        self.choose_delegation(&mut target)?;
        self.choose_quantization(&mut target)?;
        Ok(target)
    }

    fn choose_vela_settings<'a>(&'a self, target: &mut Target<'a>) -> Result<()> {
        let given = [&self.system_config, &self.memory_mode, &self.vela_config].map(Option::as_deref);
        let CompileSpec::EthosU(spec) = &mut target.spec else {
            let flags = ["--system-config", "--memory-mode", "--vela-config"];
            if let Some((flag, _)) = flags.iter().zip(given).find(|(_, value)| value.is_some()) {
                bail!(
                    "{flag} is an option of Vela, which compiles only for an Ethos-U, and the target is {}; \
                     remove the option, or choose a target such as ethos-u55-128",
                    target.name
                );
            }
            return Ok(());
        };
        for (setting, value) in
            [&mut spec.system_config, &mut spec.memory_mode, &mut spec.config].into_iter().zip(given)
        {
            *setting = value.unwrap_or(setting);
        }
        Ok(())
    }

    fn choose_delegation(&self, target: &mut Target) -> Result<()> {
        ensure!(
            target.is_delegated() || !self.delegate,
            "{} has no delegate; remove --delegate, or choose an Ethos-U, TOSA or vgf target",
            target.name
        );
        target.delegate = !(target.is_delegated() && self.no_delegate);
        Ok(())
    }

    fn choose_quantization(&self, target: &mut Target) -> Result<()> {
        let (name, int16) = (target.name, self.int16);
        let wanted = self.quantize || (target.is_quantized() && !self.no_quantize);
        let (int8_tosa, int16_tosa) = (named("TOSA-1.0+INT")?, named("TOSA-1.0+INT+int16")?);
        match (target.spec, wanted) {
            _ if wanted == target.is_quantized() => {}
            (CompileSpec::CortexM { .. }, false) => {
                (target.spec, target.quantization) = (CompileSpec::Portable, None)
            }
            (CompileSpec::Vgf { .. }, true) => {
                let like = if int16 { int16_tosa } else { int8_tosa };
                let CompileSpec::Tosa { tosa } = like.spec else { unreachable!("{} is TOSA", like.name) };
                (target.spec, target.quantization) = (CompileSpec::Vgf { tosa }, like.quantization);
            }
            (_, true) => {
                bail!("{name} is float; remove --quantize, or choose a core, an NPU or {}", int8_tosa.name)
            }
            (_, false) => bail!("{name} runs only integers; remove --no-quantize, or choose a float target"),
        }

        let Some(quantization) = &mut target.quantization else {
            let flags = [("--per-tensor", self.per_tensor), ("--int16", int16), ("--int8-io", self.int8_io)];
            return flags
                .iter()
                .find(|(_, given)| *given)
                .map_or(Ok(()), |(flag, _)| Err(not_quantized(flag, name)));
        };
        ensure!(
            !int16 || quantization.int16 || matches!(target.spec, CompileSpec::EthosU(_)),
            "{name} has no int16 activations; remove --int16, or choose an Ethos-U, vgf or {}",
            int16_tosa.name
        );
        *quantization = Quantization {
            per_channel: !self.per_tensor,
            int16: quantization.int16 || int16,
            integer_io: self.int8_io,
        };
        Ok(())
    }
}

pub fn not_quantized(flag: &str, target: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{flag} is for a quantised export, and this one for {target} is float; remove the option, or quantise"
    )
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        target: TargetArgs,
        #[arg(long)]
        list_targets: bool,
    }

    fn resolve(line: &str) -> Result<Value> {
        let line = Line::parse_from(["export", "-t"].into_iter().chain(line.split(' ')));
        Ok(json!(line.target.resolve()?))
    }

    #[test]
    fn a_target_without_options_is_its_row() {
        for row in table() {
            assert_eq!(resolve(row.name).unwrap(), json!(row));
        }
    }

    #[test]
    fn options_change_only_their_own_setting() {
        let target = resolve("ethos-u65-512 -q -d --memory_mode Sram_Only --int16").unwrap();
        let spec = json!({
            "backend": "ethos-u",
            "npu": "ethos-u65-512",
            "system_config": "Ethos_U65_High_End",
            "memory_mode": "Sram_Only",
            "config": "Arm/vela.ini",
        });
        assert_eq!(target["spec"], spec);
        assert_eq!(
            target["quantization"],
            json!({ "per_channel": true, "int16": true, "integer_io": false })
        );
        assert_eq!(resolve("vgf -q").unwrap()["spec"]["tosa"], "TOSA-1.0+INT");
        assert_eq!(resolve("vgf -q --int16").unwrap()["spec"]["tosa"], "TOSA-1.0+INT+int16");
        assert_eq!(resolve("cortex-m4 -q --no-quantize").unwrap()["spec"]["backend"], "portable");
        assert_eq!(resolve("cortex-m4 --no-quantize -q").unwrap()["spec"]["backend"], "cortex-m");
        assert_eq!(resolve("TOSA-1.0+INT --no-delegate").unwrap()["delegate"], false);
    }

    #[test]
    fn an_option_of_another_backend_is_refused_with_a_remedy() {
        for (line, message) in [
            ("cortex-m55 --memory_mode Sram_Only", "--memory-mode is an option of Vela"),
            ("vgf --config my.ini", "--vela-config is an option of Vela"),
            ("TOSA-1.0+INT --system-config Board", "--system-config is an option of Vela"),
            ("cortex-m4 --delegate", "cortex-m4 has no delegate; remove"),
            ("cortex-m55 --int16", "cortex-m55 has no int16 activations; remove"),
            ("TOSA-1.0+INT --int16", "or TOSA-1.0+INT+int16"),
            ("portable --quantize", "portable is float; remove"),
            ("ethos-u55-128 --no-quantize", "runs only integers; remove"),
            ("vgf --int8-io", "--int8-io is for a quantised export"),
            ("ethos-u55-512", "unknown target 'ethos-u55-512'; choose one of portable, cortex-m0,"),
        ] {
            let error = resolve(line).unwrap_err().to_string();
            assert!(error.contains(message), "{line}: {error}");
        }
    }
}
