//! Our counts as shares of the peer's, in a panel of bars for each measure.

use super::{COMPARED, M55, Row};

const PANELS: [(&str, &str); 5] = [
    ("Instructions", "instructions"),
    ("Estimated cycles", "estimated_cycles"),
    ("Code", "code_bytes"),
    ("RAM", "ram_bytes"),
    ("RAM with input", "ram_and_input_bytes"),
];
const LABELS_WIDTH: usize = 140;
const PANEL_WIDTH: usize = 164;
const BAR_WIDTH: usize = 116;
const ROW_HEIGHT: usize = 28;
const TOP: usize = 68;

pub fn svg(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().filter(|row| row.setup == M55 && COMPARED.contains(&row.model)).collect();
    let (width, height) = (LABELS_WIDTH + PANELS.len() * PANEL_WIDTH, TOP + rows.len() * ROW_HEIGHT + 4);
    let title = "Rushlight on an emulated Cortex-M55, as a share of ExecuTorch with CMSIS-NN (grey). Shorter is better.";
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">"#
        ),
        format!(
            r#"<rect width="{width}" height="{height}" fill="white"/><text x="12" y="24" font-size="14">{title}</text>"#
        ),
    ];
    for (panel, (name, _)) in PANELS.iter().enumerate() {
        lines.push(format!(
            r#"<text x="{}" y="{}" font-weight="bold">{name}</text>"#,
            LABELS_WIDTH + panel * PANEL_WIDTH,
            TOP - 10
        ));
    }
    for (index, row) in rows.iter().enumerate() {
        let (y, baseline) = (TOP + index * ROW_HEIGHT, TOP + index * ROW_HEIGHT + 14);
        lines.push(format!(r#"<text x="12" y="{baseline}">{}</text>"#, row.model));
        for (panel, share) in
            PANELS.iter().enumerate().filter_map(|(panel, (_, count))| Some((panel, 1.0 / row.gain(count)?)))
        {
            let x = LABELS_WIDTH + panel * PANEL_WIDTH;
            for (share, colour) in [(1.0, "#dcdfe3"), (share, "#c2570c")] {
                lines.push(format!(
                    r#"<rect x="{x}" y="{y}" width="{:.1}" height="19" fill="{colour}"/>"#,
                    share * BAR_WIDTH as f64
                ));
            }
            lines.push(format!(
                r#"<text x="{}" y="{baseline}">{:.0}%</text>"#,
                x + BAR_WIDTH + 5,
                share * 100.0
            ));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
