//! The two slots: what boots after a power cut, and what is refused.

use rushlight::Isa;
use rushlight_bake::{AlignedBytes, Options};
use rushlight_update::{Current, Firmware, HEADER_BYTES, Manifest, Refusal, Updater, boot, sign};

use crate::common::assert_says;
use rushlight_testbed::{Build, Flash, Power, SLOT_BYTES, SPOTTER, key};

type Device<'a> = (Current<Flash<'a>>, Updater<Flash<'a>>);

fn update(firmware: &Firmware, (current, updater): &mut Device, image: &[u8]) -> Result<(), Refusal> {
    updater.begin(firmware, image)?;
    for (offset, chunk) in (HEADER_BYTES..).step_by(101).zip(image[HEADER_BYTES..].chunks(101)) {
        updater.write(offset, chunk)?;
    }
    updater.commit(firmware).map(|committed| committed.switch(current))
}

fn quiet_boot<'a>(firmware: &Firmware, chip: &'a mut [u8], power: &'a Power) -> Device<'a> {
    boot(firmware, Flash::pair(chip, power), |_, _| {})
}

#[test]
fn a_power_cut_at_any_erase_or_write_leaves_the_old_model_or_the_new() {
    let build = Build::new("cases/conv_3x3/cortex-m", Options::new(Isa::Helium)).unwrap();
    let (firmware, on, mut chip) = (&build.firmware(), &Power::on(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    // Into each slot as it came, and then over an older model.
    for version in 1..=3 {
        let (image, before) = (build.image(version), chip.clone());
        let old = build.results_of(&quiet_boot(firmware, &mut chip, on).0);
        let (mut device, started) = (quiet_boot(firmware, &mut chip, on), on.0.get());
        update(firmware, &mut device, &image).unwrap();
        let (new, operations) = (build.results_of(&device.0), started - on.0.get());
        assert!(new != old && operations as usize > image.len() / 32);

        for cut in 0..=operations {
            let (mut chip, failing) = (before.clone(), Power(cut.into()));
            let mut device = quiet_boot(firmware, &mut chip, &failing);
            let outcome = update(firmware, &mut device, &image);
            assert_eq!(outcome.is_ok(), cut == operations);
            assert_eq!(&build.results_of(&device.0), if outcome.is_ok() { &new } else { &old });

            let mut device = quiet_boot(firmware, &mut chip, on);
            if device.1.version() != version {
                assert!(outcome.is_err() && device.1.version() == version - 1);
                assert_eq!(build.results_of(&device.0), old, "cut at {cut}");
                update(firmware, &mut device, &image).unwrap();
            }
            assert_eq!(build.results_of(&quiet_boot(firmware, &mut chip, on).0), new, "cut at {cut}");
        }
    }
}

#[test]
fn a_refused_model_changes_nothing_now_or_after_a_reset() {
    let helium = Options::new(Isa::Helium);
    let build = Build::new(SPOTTER, helium).unwrap();
    let (firmware, on, mut chip) = (build.firmware(), &Power::on(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    update(&firmware, &mut quiet_boot(&firmware, &mut chip, on), &build.image(2)).unwrap();
    let kept = build.results_of(&quiet_boot(&firmware, &mut chip, on).0);

    let changed = |at: usize| {
        let mut image = build.image(3);
        image[at] ^= 2;
        image
    };
    let other = |case, options| sign(&Build::new(case, options).unwrap().body, 3, &key(1));
    let mut bad_step = build.body.to_vec();
    bad_step[32 + build.baked.weights.len() + 3] = 0x7f;
    let (manifest, without_depthwise) =
        (firmware.manifest, firmware.manifest.kinds.replace("Depthwise", "-"));
    for (image, manifest, reason) in [
        (build.body.to_vec(), manifest, "not a signed model"),
        (sign(&build.body, 3, &key(2)), manifest, "not signed with this firmware's key"),
        (changed(9), manifest, "not signed with this firmware's key"),
        (changed(4), manifest, "slot format 3"),
        (changed(5000), manifest, "not those that were signed"),
        (build.image(3)[..9000].to_vec(), manifest, "not those that were signed"),
        ([build.image(3), vec![0]].concat(), manifest, "reach past"),
        (build.image(1), manifest, "version, 1, is not above the device's, 2"),
        (build.image(2), manifest, "version, 2, is not above"),
        (sign(&[0; SLOT_BYTES], 3, &key(1)), manifest, "65664 bytes of slot, and the firmware has 65536"),
        (sign(&[0xff; 64], 3, &key(1)), manifest, "malformed"),
        (sign(&bad_step, 3, &key(1)), manifest, "step 0"),
        (other(SPOTTER, Options::new(Isa::Dsp)), manifest, "kernels, and the firmware has others"),
        (other("cases/conv_3x3/cortex-m", helium), manifest, "its tensors are not"),
        (other("cases/npu_state/ethos-u55-int8", helium), manifest, "NPU ethos-u55-64"),
        (build.image(3), Manifest { arena_bytes: manifest.arena_bytes - 1, ..manifest }, "bytes of arena"),
        (build.image(3), Manifest { kinds: &without_depthwise, ..manifest }, "the kernel Depthwise"),
    ] {
        let mut device = quiet_boot(&firmware, &mut chip, on);
        let refusal = update(&Firmware { manifest, ..firmware }, &mut device, &image).expect_err(reason);
        assert_says(&refusal.to_string(), &[reason]);
        assert_eq!((device.1.version(), &build.results_of(&device.0)), (2, &kept));
        assert_eq!(quiet_boot(&firmware, &mut chip, on).1.version(), 2);
    }
}

#[test]
fn a_job_is_held_against_the_firmwares_npu() {
    let build = Build::new("cases/npu_state/ethos-u55-int8", Options::new(Isa::Helium)).unwrap();
    let firmware = build.firmware();
    let refusal = |manifest, body: &[u8]| {
        Firmware { manifest, ..firmware }.verify(&AlignedBytes::from(body)).unwrap_err().to_string()
    };
    let other_npu = Manifest { npu: "ethos-u55-32", ..firmware.manifest };
    assert_says(&refusal(other_npu, &build.body), &["NPU ethos-u55-64"]);
    assert_says(
        &refusal(Manifest { memory_mode: "Sram_Only", ..firmware.manifest }, &build.body),
        &["memory mode Shared_Sram"],
    );
    assert_says(&refusal(Manifest { state_bytes: 0, ..firmware.manifest }, &build.body), &["bytes of state"]);

    // The stream is what counts, whatever the summary claims.
    let mut lying = build.body.to_vec();
    let at = lying.windows(12).rposition(|text| text == b"ethos-u55-64").unwrap();
    lying[at..at + 12].copy_from_slice(b"ethos-u55-32");
    assert_says(&refusal(other_npu, &lying), &["its step"]);
}

#[test]
fn boot_passes_over_a_damaged_model_and_a_newer_built_in_one_wins() {
    let build = Build::new(SPOTTER, Options::new(Isa::Dsp)).unwrap();
    let (mut firmware, on, mut chip) = (build.firmware(), &Power::on(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    for version in [4, 5] {
        update(&firmware, &mut quiet_boot(&firmware, &mut chip, on), &build.image(version)).unwrap();
    }
    let newest = if chip[8] == 5 { 0 } else { SLOT_BYTES };
    chip[newest + 3000] ^= 1;
    let mut heard = Vec::new();
    let (_, updater) =
        boot(&firmware, Flash::pair(&mut chip, on), |version, refusal| heard.push((version, refusal)));
    assert_eq!((updater.version(), heard), (4, vec![(5, Refusal::Corrupt)]));

    firmware.manifest.version = 5;
    let (current, updater) = boot(&firmware, Flash::pair(&mut chip, on), |_, refusal| panic!("{refusal}"));
    assert_eq!((updater.version(), current.origin()), (5, None));
}

#[test]
fn calls_out_of_order_are_refused_and_repeats_do_no_harm() {
    let build = Build::new(SPOTTER, Options::new(Isa::Dsp)).unwrap();
    let (firmware, on, mut chip) = (&build.firmware(), &Power::on(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    let ((mut current, mut updater), image) = (quiet_boot(firmware, &mut chip, on), build.image(1));
    assert_eq!(updater.write(128, &[0]), Err(Refusal::NotBegun));
    assert_eq!(updater.commit(firmware).err(), Some(Refusal::NotBegun));
    assert_eq!(updater.begin(firmware, &image[..127]), Err(Refusal::NotAnImage));
    for _ in 0..2 {
        updater.begin(firmware, &image).unwrap();
    }
    for _ in 0..2 {
        updater.write(128, &image[128..1500]).unwrap();
    }
    for given in [0, 1024, 1501] {
        assert_eq!(updater.write(given, &[0]), Err(Refusal::Order { given, expected: 1500 }));
    }
    assert_eq!(updater.write(usize::MAX, &[0]), Err(Refusal::PastTheEnd(image.len())));
    assert_eq!(updater.commit(firmware).err(), Some(Refusal::Corrupt));
    updater.write(1500, &image[1500..]).unwrap();
    updater.commit(firmware).unwrap().switch(&mut current);
    assert_eq!(current.origin(), Some(build.baked.origin()));
}
