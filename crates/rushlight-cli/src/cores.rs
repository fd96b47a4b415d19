//! The cores that we build for, and the boards that QEMU emulates them on.

use rushlight::Isa;

pub struct Core {
    pub name: &'static str,
    pub target: &'static str,
    pub isa: Isa,
    pub machine: &'static str,
    /// The addresses of the vector table, of 2 MiB for code, of RAM and of bulk memory, and the size of the last.
    pub memory: [u32; 5],
}

const MPS2: [u32; 5] = [0, 0x800, 0x2000_0000, 0x2100_0000, 16 << 20];

const fn core(
    name: &'static str,
    target: &'static str,
    isa: Isa,
    machine: &'static str,
    memory: [u32; 5],
) -> Core {
    Core { name, target, isa, machine, memory }
}

pub static CORES: [Core; 6] = [
    core(
        "cortex-m55",
        "thumbv8m.main-none-eabihf",
        Isa::Helium,
        "mps3-an547",
        [0, 0x0100_0000, 0x2000_0000, 0x6000_0000, 1 << 30],
    ),
    core(
        "cortex-m33",
        "thumbv8m.main-none-eabihf",
        Isa::Dsp,
        "mps2-an505",
        [0x1000_0000, 0x1000_0800, 0x3800_0000, 0x8000_0000, 16 << 20],
    ),
    core(
        "cortex-m7",
        "thumbv7em-none-eabihf",
        Isa::Dsp,
        "mps2-an500",
        [0, 0x800, 0x2000_0000, 0x6000_0000, 16 << 20],
    ),
    core("cortex-m4", "thumbv7em-none-eabihf", Isa::Dsp, "mps2-an386", MPS2),
    core("cortex-m3", "thumbv7m-none-eabi", Isa::Plain, "mps2-an385", MPS2),
    // QEMU's only Armv6-M board has 16 KiB of RAM, so a Cortex-M3 runs this build.
    core("cortex-m0plus", "thumbv6m-none-eabi", Isa::Plain, "mps2-an385", MPS2),
];

impl Core {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let names = || CORES.iter().map(|core| core.name).collect::<Vec<_>>().join(", ");
        CORES.iter().find(|core| core.name == name).ok_or_else(|| format!("the cores are {}", names()))
    }
}

/// Where a model runs.
#[derive(Clone, Copy)]
pub enum Place {
    Host,
    Core(&'static Core),
}

impl Place {
    pub fn named(name: &str) -> Result<Self, String> {
        match name {
            "host" => Ok(Self::Host),
            _ => Core::named(name).map(Self::Core).map_err(|cores| format!("use host or a core; {cores}")),
        }
    }

    pub fn isa(self) -> Isa {
        if let Self::Core(core) = self { core.isa } else { Isa::Plain }
    }
}
