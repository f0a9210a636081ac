// Call stacks merged into a tree, and that tree laid out in rows.

export interface Stack {
  /** The outermost first. */
  names: string[];
  nanoseconds: number;
}

export interface Frame {
  name: string;
  parent?: Frame;
  /** With that of the frames within it. */
  nanoseconds: number;
  children: Map<string, Frame>;
}

export interface Box {
  frame: Frame;
  depth: number;
  /** As shares of the whole width. */
  left: number;
  width: number;
}

export function mergeStacks(rootName: string, stacks: Stack[]): Frame {
  const root: Frame = { name: rootName, nanoseconds: 0, children: new Map() };
  for (const { names, nanoseconds } of stacks) {
    let parent = root;
    root.nanoseconds += nanoseconds;
    for (const name of names) {
      const frame = parent.children.get(name) ?? {
        name,
        parent,
        nanoseconds: 0,
        children: new Map(),
      };
      parent.children.set(name, frame);
      frame.nanoseconds += nanoseconds;
      parent = frame;
    }
  }
  return root;
}

/** The frames of at least `minWidth`, so that their number does not grow with the tree. Parents come first. */
export function layOut(top: Frame, minWidth: number): Box[] {
  const boxes: Box[] = [{ frame: top, depth: 0, left: 0, width: 1 }];
  for (const { frame, depth, left } of boxes) {
    let next = left;
    const children = [...frame.children.values()].sort((a, b) => b.nanoseconds - a.nanoseconds);
    for (const child of children) {
      const width = child.nanoseconds / top.nanoseconds;
      if (!(width >= minWidth)) break;
      boxes.push({ frame: child, depth: depth + 1, left: next, width });
      next += width;
    }
  }
  return boxes;
}

/** The frames that match, without those within one that does, so that their times add. */
export function outermost(frame: Frame, matches: (name: string) => boolean): Frame[] {
  return [...frame.children.values()].flatMap((child) =>
    matches(child.name) ? [child] : outermost(child, matches),
  );
}
