//! Draws the view below the program's output, which scrolls up into the terminal's history as usual.
//!
//! Between two updates the terminal is in no special state. The cursor rests on the program's open line,
//! just above the view, so an update needs no absolute position and survives a change of size.

use super::program_output::ProgramOutput;
use crossterm::cursor::{MoveRight, MoveToColumn, MoveUp};
use crossterm::queue;
use crossterm::style::Print;
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate,
};
use std::io;

#[derive(Default)]
pub struct Footer {
    pub program: ProgramOutput,
}

impl Footer {
    /// The bytes that print the program's new lines, and then `view` below them.
    pub fn draw(&mut self, view: &[String], columns: usize) -> io::Result<Vec<u8>> {
        let (mut out, lines) = (Vec::new(), self.program.take_lines());
        queue!(out, BeginSynchronizedUpdate, Print('\r'))?;
        if !lines.is_empty() {
            erase(&mut out)?;
            queue!(out, Print(lines))?;
        }
        let open_line = self.program.open_line(columns.saturating_sub(1));
        queue!(out, DisableLineWrap, Clear(ClearType::CurrentLine), Print(&open_line))?;
        for line in view {
            queue!(out, Print("\r\n"), Clear(ClearType::CurrentLine), Print(line))?;
        }
        // The last line of a view is never as wide as the terminal, so this erases none of it.
        queue!(out, Clear(ClearType::FromCursorDown), EnableLineWrap)?;
        if !view.is_empty() {
            queue!(out, MoveUp(view.len() as u16))?;
        }
        let column = self.program.column(columns.saturating_sub(1));
        queue!(out, MoveToColumn(column as u16), EndSynchronizedUpdate)?;
        Ok(out)
    }

    /// The bytes that remove the view, and leave all of the program's output as it would have been.
    pub fn remove(&mut self) -> io::Result<Vec<u8>> {
        let mut out = vec![b'\r'];
        erase(&mut out)?;
        queue!(out, Print(self.program.take_lines()), Print(self.program.take_open_line()))?;
        Ok(out)
    }
}

/// Erases the cursor's line and all below it. From the screen's first cell, some terminals would take
/// that for clearing the screen, and copy the view into their history.
fn erase(out: &mut Vec<u8>) -> io::Result<()> {
    queue!(out, Clear(ClearType::CurrentLine), MoveRight(1), Clear(ClearType::FromCursorDown))?;
    queue!(out, Print('\r'))
}
