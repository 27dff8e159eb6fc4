//! The executable that containerd starts for the runtime `io.containerd.mimeo.v1`.

fn main() {
    mimeo_shim::main();
}
