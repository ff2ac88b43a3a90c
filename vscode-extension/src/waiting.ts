// Ways to wait for what may never answer. Nothing here knows of VS Code.

export const LATE = Symbol("late");

/** The work goes on after it is given up. */
export function within<T>(milliseconds: number, work: T | PromiseLike<T>): Promise<Awaited<T> | typeof LATE> {
  let timer: NodeJS.Timeout;
  const late = new Promise<typeof LATE>((resolve) => {
    timer = setTimeout(resolve, milliseconds, LATE);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** Rejects with the signal's reason, as soon as there is one. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    if (signal.aborted) {
      abort();
    }
  });
}

/** Runs one job at a time, and only the newest counts: it aborts the one in hand, and those that wait are skipped. */
export class Latest {
  private newest = new AbortController();
  private turn: Promise<void> = Promise.resolve();

  constructor(private readonly report: (error: unknown) => void) {}

  run(job: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.newest.abort();
    this.newest = new AbortController();
    const { signal } = this.newest;
    this.turn = this.turn
      .then(() => (signal.aborted ? undefined : job(signal)))
      .catch((error) => (signal.aborted && error === signal.reason ? undefined : this.report(error)));
    return this.turn;
  }
}
