//! A running chip's memory, through the first debug probe that probe-rs finds.

use anyhow::Result;

use crate::link::Ends;

#[cfg(not(feature = "probe"))]
pub fn attach(_: &str, _: u32) -> Result<Ends> {
    anyhow::bail!(
        "this rushlight was built without probe-rs; install it with `--features probe`, or from a wheel"
    )
}

#[cfg(feature = "probe")]
pub fn attach(chip: &str, control_block: u32) -> Result<Ends> {
    use std::time::Duration;
    use std::{io, thread};

    use anyhow::Context;
    use probe_rs::config::Registry;
    use probe_rs::{Core, MemoryInterface, Session};

    use crate::rtt::{self, Memory};

    struct Probe(Session);

    impl Probe {
        /// A chip does not answer while it resets.
        fn access<T>(
            &mut self,
            mut work: impl FnMut(&mut Core) -> Result<T, probe_rs::Error>,
        ) -> io::Result<T> {
            let mut attempt = || work(&mut self.0.core(0)?);
            for _ in 0..50 {
                match attempt() {
                    Ok(value) => return Ok(value),
                    Err(_) => thread::sleep(Duration::from_millis(100)),
                }
            }
            attempt().map_err(io::Error::other)
        }
    }

    impl Memory for Probe {
        fn read(&mut self, address: u32, length: u32) -> io::Result<Vec<u8>> {
            let mut bytes = vec![0; length as usize];
            self.access(|core| core.read(address.into(), &mut bytes))?;
            Ok(bytes)
        }

        fn write(&mut self, address: u32, bytes: &[u8]) -> io::Result<()> {
            self.access(|core| match bytes.try_into() {
                Ok(word) if address.is_multiple_of(4) => {
                    core.write_word_32(address.into(), u32::from_le_bytes(word))
                }
                _ => core.write_8(address.into(), bytes),
            })
        }

        fn wait(&mut self, _: u32, _: Option<u32>) -> io::Result<()> {
            thread::sleep(Duration::from_millis(1));
            Ok(())
        }
    }

    let target = Registry::from_builtin_families().get_target_by_name(chip);
    let target = target.with_context(|| format!("probe-rs does not know the chip {chip:?}"))?;
    let session = Session::auto_attach(target, Default::default());
    Ok(rtt::over(Probe(session.with_context(|| format!("cannot attach to the {chip}"))?), control_block))
}
