//! A profile as one HTML page, with no script and nothing to fetch. `maud` escapes every name.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::arena::{Block, Kind};
use super::report::{Profile, Span, count};

/// The last is for all the cheaper kinds of operator.
const COLOURS: usize = 8;
/// Of both charts' coordinates. Browsers lose precision on raw counts.
const SCALE: f64 = 10_000.0;

struct Page<'a> {
    profile: &'a Profile,
    kinds: Vec<(&'a str, u64)>,
}

fn scaled(value: f64, whole: f64) -> String {
    format!("{:.2}", value * SCALE / whole.max(1.0))
}

impl Page<'_> {
    fn colour(&self, name: &str) -> String {
        format!("c{}", self.kinds.iter().position(|kind| kind.0 == name).unwrap_or(COLOURS).min(COLOURS - 1))
    }

    fn time(&self, time: u64) -> String {
        scaled(time as f64, self.profile.total as f64)
    }

    fn chart(&self, id: &str, height: u32, label: &str, content: Markup) -> Markup {
        let Profile { total, unit, .. } = self.profile;
        html! {
            svg id=(id) height=(height) viewBox=(format!("0 0 {SCALE} {SCALE}")) preserveAspectRatio="none" role="img" aria-label=(label) {
                (content)
            }
            .axis { @for quarter in 0..4 { span { (count(total * quarter / 4)) @if quarter == 0 { " " (unit) } } } }
        }
    }

    fn span(&self, &Span { operator: index, start, end }: &Span) -> Markup {
        let operator = &self.profile.operators[index];
        html! {
            rect.(self.colour(&operator.name)).odd[index % 2 == 1] x=(self.time(start)) width=(self.time(end - start)) height=(SCALE) {
                title { "#" (operator.instruction) " " (operator.name) ": " (count(end - start)) " " (self.profile.unit) }
            }
        }
    }

    fn block(&self, Block { bytes, first, last, kind }: &Block) -> Markup {
        let Profile { spans, operators, arena_bytes, .. } = self.profile;
        let (first, last, operator) = (&spans[*first], &spans[*last], &operators[spans[*first].operator]);
        let size = |bytes: usize| scaled(bytes as f64, *arena_bytes as f64);
        let (class, what) = match kind {
            Kind::Kept => ("kept".into(), "state or input".into()),
            Kind::Scratch => (
                self.colour(&operator.name) + " scratch",
                format!("scratch of #{} {}", operator.instruction, operator.name),
            ),
            Kind::Result => (
                self.colour(&operator.name),
                format!("result of #{} {}", operator.instruction, operator.name),
            ),
        };
        html! {
            rect.(class).odd[first.operator % 2 == 1] x=(self.time(first.start)) width=(self.time(last.end - first.start))
                y=(size(arena_bytes.saturating_sub(bytes.end))) height=(size(bytes.len())) {
                title { (what) ": " (count(bytes.len())) " bytes at " (count(bytes.start)) }
            }
        }
    }

    fn table(&self) -> Markup {
        let profile = self.profile;
        let most = profile.operators.iter().map(|operator| operator.time).max().unwrap_or(1);
        html! {
            table {
                thead { tr { th { "#" } th { "operator" } th { (profile.unit) } th { "share" } th { "MACs" } th { "arena bytes" } } }
                tbody { @for operator in &profile.operators {
                    tr {
                        td { (operator.instruction) }
                        td { span.swatch.(self.colour(&operator.name)) {} (operator.name) }
                        td { (count(operator.time)) }
                        td { meter value=(operator.time) max=(most) {} span.share { (profile.share(operator.time)) } }
                        td { (count(operator.macs)) }
                        td { (count(operator.arena_bytes)) }
                    }
                } }
            }
        }
    }
}

pub fn render(profile: &Profile) -> String {
    let page = Page { profile, kinds: profile.kinds() };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Profile of " (profile.model) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (profile.model) ": " (profile.method) }
                p { (profile.headline()) "." }
                @for line in profile.npu_line().iter().chain(&profile.notes) { p { (line) } }
                ul.legend { @for (name, time) in &page.kinds {
                    li { span.swatch.(page.colour(name)) {} (name) " " (profile.share(*time)) }
                } }
                h2 { "Timeline" }
                (page.chart("timeline", 56, "Which operator runs when", html! { @for span in &profile.spans { (page.span(span)) } }))
                h2 { "The arena over time" }
                p { "From byte 0 at the bottom to " (count(profile.arena_bytes)) " at the top. Pale blocks are scratch. Point at a block for its owner." }
                (page.chart("arena", 300, "Which bytes are in use when", html! { @for block in &profile.blocks { (page.block(block)) } }))
                h2 { "Operators" }
                (page.table())
            }
        }
    };
    markup.into_string()
}
