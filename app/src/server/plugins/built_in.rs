//! The plugins that the executable carries.

pub struct BuiltIn {
    pub manifest: &'static str,
    pub ui: &'static [(&'static str, &'static [u8])],
}

macro_rules! built_in {
    ($id:literal: $($file:literal),*) => {
        BuiltIn {
            manifest: include_str!(concat!("../../../../plugins/", $id, "/plugin.json")),
            ui: &[$(($file, include_bytes!(concat!("../../../../plugins/", $id, "/ui/", $file)))),*],
        }
    };
}

pub static BUILT_IN: [BuiltIn; 3] = [
    built_in!("agentic_memory": "index.js"),
    built_in!("client_filesystem": "index.js", "handles.js", "operations.js"),
    built_in!("diagrams": "index.js", "render.js", "stix-two-math.woff2", "stix-two-math-licence.txt"),
];
