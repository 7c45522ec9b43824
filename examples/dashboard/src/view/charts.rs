//! Objects, memory and pauses. Each chart has its newest point on the right.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::widgets::{Paragraph, RenderDirection, Sparkline};

use super::boxed;
use crate::history::History;

const GENERATION_COLORS: [Color; 3] = [Color::Green, Color::Yellow, Color::Red];

pub fn draw(frame: &mut Frame<'_>, area: Rect, history: &History, accent: Color) {
    let [objects, memory, pauses] = Layout::horizontal([Fill(3), Fill(3), Fill(4)]).areas(area);
    let now = &history.now;
    for (title, series, area) in [
        (format!(" Live objects {} ", now.objects), &history.objects, objects),
        (format!(" Memory {} KiB ", now.total_memory / 1024), &history.bytes, memory),
    ] {
        frame.render_widget(plot(series, area.width).fg(accent).block(boxed(title)), area);
    }

    let block = boxed(" Pauses by generation ");
    let strips = Layout::vertical([Fill(1); 3]).split(block.inner(pauses));
    frame.render_widget(block, pauses);
    for (generation, &strip) in strips.iter().enumerate() {
        let (stats, color) = (now.pauses[generation], GENERATION_COLORS[generation]);
        let [label, bars] = Layout::horizontal([Length(14), Fill(1)]).areas(strip);
        let lines = vec![
            format!(" gen {generation} ×{}", stats.count).fg(color).into(),
            format!(" max {} µs", stats.longest.as_micros()).into(),
        ];
        frame.render_widget(Paragraph::new(lines), label);
        frame.render_widget(plot(&history.pauses[generation], bars.width).fg(color), bars);
    }
}

/// Scaled to the points that are on screen.
fn plot(series: &VecDeque<u64>, width: u16) -> Sparkline<'static> {
    Sparkline::default()
        .data(series.iter().copied().take(width.into()))
        .direction(RenderDirection::RightToLeft)
}
