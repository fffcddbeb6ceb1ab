//! Keeps every key away from a dialog's window.
//!
//! A new window takes the focus while the user is typing in another. Each dialog program lets Tab
//! and Enter, or some other keys, press any of its buttons. So dtool grabs all keys for that window
//! from the X server, and drops them. Other windows are not affected.

use std::io;
use std::time::Instant;

use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ChangeWindowAttributesAux, ConnectionExt, EventMask, Grab, GrabMode, MapState,
    ModMask, Window,
};
use x11rb::rust_connection::RustConnection;

/// The grabs last until this is dropped.
pub struct KeyboardGrab {
    connection: RustConnection,
    /// The property that holds the ID of a window's process.
    pid_property: Atom,
    /// The top-level windows that were created since the connection, and whose process is not known yet.
    new_windows: Vec<Window>,
    grabbed_windows: Vec<Window>,
    visible_since: Option<Instant>,
}

impl KeyboardGrab {
    /// Starts to notice new windows. This must come before the dialog's program is started.
    pub fn connect() -> io::Result<Self> {
        let (connection, screen) = RustConnection::connect(None).map_err(io::Error::other)?;
        let root = connection.setup().roots.get(screen);
        let root = root.ok_or(io::ErrorKind::NotFound)?.root;
        let pid_property = watch_new_windows(&connection, root).map_err(io::Error::other)?;
        Ok(Self {
            connection,
            pid_property,
            new_windows: Vec::new(),
            grabbed_windows: Vec::new(),
            visible_since: None,
        })
    }

    /// Grabs the keys of the windows that this process has created since the last call.
    pub fn take_keys_of(&mut self, pid: u32) -> io::Result<()> {
        while let Some(event) = self.connection.poll_for_event().map_err(io::Error::other)? {
            if let Event::CreateNotify(created) = event {
                self.new_windows.push(created.window);
            }
        }

        for window in std::mem::take(&mut self.new_windows) {
            match self.pid_of(window) {
                Ok(Some(owner)) if owner == pid => self.grab(window).map_err(io::Error::other)?,
                // A window gets its properties after it is created.
                Ok(None) if self.visible_since.is_none() => self.new_windows.push(window),
                // It is another program's, or is gone.
                Ok(_) | Err(_) => {}
            }
        }

        let mut grabbed = self.grabbed_windows.iter();
        if self.visible_since.is_none() && grabbed.any(|window| self.is_visible(*window)) {
            self.visible_since = Some(Instant::now());
        }
        Ok(())
    }

    /// Returns when a window was first seen on the screen with its keys grabbed.
    pub fn visible_since(&self) -> Option<Instant> {
        self.visible_since
    }

    fn pid_of(&self, window: Window) -> Result<Option<u32>, ReplyError> {
        let property = self
            .connection
            .get_property(false, window, self.pid_property, AtomEnum::CARDINAL, 0, 1)?
            .reply()?;
        Ok(property.value32().and_then(|mut values| values.next()))
    }

    fn grab(&mut self, window: Window) -> Result<(), ReplyError> {
        let mode = GrabMode::ASYNC;
        self.connection
            .grab_key(false, window, ModMask::ANY, Grab::ANY, mode, mode)?
            .check()?;
        self.grabbed_windows.push(window);
        Ok(())
    }

    fn is_visible(&self, window: Window) -> bool {
        let Ok(request) = self.connection.get_window_attributes(window) else {
            return false;
        };
        let attributes = request.reply();
        attributes.is_ok_and(|attributes| attributes.map_state == MapState::VIEWABLE)
    }
}

/// Returns the property that holds the ID of a window's process.
fn watch_new_windows(connection: &RustConnection, root: Window) -> Result<Atom, ReplyError> {
    let events = ChangeWindowAttributesAux::new().event_mask(EventMask::SUBSTRUCTURE_NOTIFY);
    connection
        .change_window_attributes(root, &events)?
        .check()?;
    Ok(connection.intern_atom(false, b"_NET_WM_PID")?.reply()?.atom)
}
