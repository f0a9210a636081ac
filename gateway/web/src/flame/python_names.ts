// PyTorch names a Python function as `models/net.py(40): step`.

const FUNCTION = /^(.*\/)?([^/]*)(\(\d+\)): (.*)$/s;

/** `step · net.py(40)`, which still tells functions apart when its end is cut off. */
export function shortFunction(name: string): string {
  return name.replace(FUNCTION, "$4 · $2$3");
}

export function fileOf(name: string): string {
  return name.replace(FUNCTION, "$1$2");
}

/** As IsPytorchSource in analysis/operators/python_frames.cc. */
export function isOfPytorch(name: string): boolean {
  return name.startsWith("torch/") || name.includes("-packages/torch/");
}
