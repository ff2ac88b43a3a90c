// A child process together with all that it starts, since a command like `uv run shapelsp` is only a wrapper.

import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";

const IS_WINDOWS = process.platform === "win32";
const living = new Set<Program>();

// The editor does not wait long for an extension to deactivate.
process.on("exit", () => {
  for (const program of living) {
    program.kill();
  }
});

export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  /** Says how. It never rejects. */
  readonly ended: Promise<string>;

  constructor(command: string, args: string[], cwd: string | undefined) {
    this.child = spawn(command, args, { cwd, detached: !IS_WINDOWS, windowsHide: true }); // as the leader of a group
    living.add(this);
    this.ended = new Promise<string>((resolve) => {
      this.child.on("exit", (code, signal) => resolve(signal ? `ended by ${signal}` : `exit code ${code}`));
      this.child.on("error", (error: NodeJS.ErrnoException) =>
        resolve(error.code === "ENOENT" ? "not found" : error.message),
      );
    }).finally(() => {
      this.kill(); // what it left behind
      living.delete(this); // from here on, its id may be another's
    });
  }

  kill(): void {
    const { pid, exitCode } = this.child;
    if (pid === undefined || !living.has(this)) {
      return;
    }
    try {
      if (!IS_WINDOWS) {
        process.kill(-pid, "SIGKILL");
      } else if (exitCode === null) {
        spawnSync("taskkill", ["/T", "/F", "/PID", `${pid}`], { windowsHide: true });
      }
    } catch {
      // The group is empty already.
    }
  }
}
