use rushlight_spec::{CompileSpec, Cpu, Error, EthosU, Npu, Product, TosaSpec};

fn read<'a>(backend: &'a str, key: &'a str, value: &'a [u8]) -> Result<CompileSpec<'a>, Error<'a>> {
    CompileSpec::of_delegate(backend, [("output_format", &b"other"[..]), (key, value)])
}

#[test]
fn an_ethos_u_spec_is_read_from_the_last_of_each_vela_flag() {
    let flags = b"--memory-mode=Old --verbose-operators --accelerator-config=ethos-u85-256 --config=my.ini \
                  --output-format=raw --system-config=Board --memory-mode=Sram_Only";
    let npu = Npu::new(Product::U85, 256).unwrap();
    let expected = EthosU { npu, system_config: "Board", memory_mode: "Sram_Only", config: "my.ini" };
    assert_eq!(read("EthosUBackend", "compile_flags", flags), Ok(CompileSpec::EthosU(expected)));
}

#[test]
fn a_tosa_spec_is_the_same_however_it_is_spelt() {
    let tosa = TosaSpec::try_from("TOSA-1.1+INT+FP+int16").unwrap();
    assert_eq!(read("VgfBackend", "tosa_spec", b"TOSA-1.1.0+FP+int16+INT"), Ok(CompileSpec::Vgf { tosa }));
    assert_eq!((tosa.version(), tosa.has("int16"), tosa.has("int4")), ((1, 1), true, false));
    assert_eq!(tosa.to_string(), "TOSA-1.1+INT+FP+int16");
}

#[test]
fn what_does_not_exist_cannot_be_made() {
    for name in ["ethos-u55-512", "ethos-u65-128", "ethos-u85-384", "ethos-u75-128", "ethos-u55"] {
        assert_eq!(Npu::try_from(name), Err(Error::Npu(name)));
    }
    for name in ["TOSA-0.80+BI", "TOSA-1.0", "TOSA-1.0+int16", "TOSA-1.0+INT+int3", "TOSA-1.x+INT"] {
        assert_eq!(TosaSpec::try_from(name), Err(Error::Tosa(name)));
    }
    assert_eq!(Cpu::try_from("cortex-a53"), Err(Error::Cpu("cortex-a53")));
}

#[test]
fn a_foreign_or_damaged_spec_names_its_fault() {
    assert_eq!(read("XnnpackBackend", "", b""), Err(Error::Backend("XnnpackBackend")));
    assert_eq!(read("TOSABackend", "target", b""), Err(Error::Missing("tosa_spec")));
    assert_eq!(read("TOSABackend", "tosa_spec", b"\xff"), Err(Error::NotText("tosa_spec")));
    let flags = b"--accelerator-config=ethos-u55-128";
    assert_eq!(read("EthosUBackend", "compile_flags", flags), Err(Error::Missing("--system-config")));
}
