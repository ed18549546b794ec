//! A whole component, to copy: the bytes that each region and kernel writes to files and pipes.

use std::fs::File;
use std::os::unix::fs::FileExt;

use kroof_core::component::{Context, Descriptor, Meter, Metered, Opened, Quantity, Unavailable};

pub(crate) static DESCRIPTOR: Descriptor =
    Descriptor::new("bytes_written", "Bytes written to files and pipes", open);

fn open(context: &Context) -> Opened {
    let file = File::open("/proc/self/io").map_err(|error| {
        Unavailable::new(
            format!("/proc/self/io cannot be read ({error})"),
            "use a kernel with CONFIG_TASK_IO_ACCOUNTING",
        )
    })?;
    Metered::open(BytesWritten(file), context)
}

struct BytesWritten(File);

impl Meter<1> for BytesWritten {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: "bytes_written",
        scale: 1.0,
    }];

    // It runs twice for each launch, so it allocates nothing. A panic switches the component off.
    fn read(&self) -> [u64; 1] {
        let mut text = [0; 256];
        let length = self
            .0
            .read_at(&mut text, 0)
            .expect("/proc/self/io stays readable");
        let count = str::from_utf8(&text[..length]).ok().and_then(|text| {
            text.lines()
                .find_map(|line| line.strip_prefix("wchar: "))?
                .parse()
                .ok()
        });
        [count.expect("/proc/self/io has a line wchar")]
    }
}
