// What the page has beyond TypeScript's own definitions.

/// <reference types="uplot" />

interface JSON {
  rawJSON(text: string): object;
  isRawJSON(value: unknown): boolean;
  parse(
    text: string,
    reviver: (key: string, value: unknown, context: { source: string }) => unknown,
  ): any;
}
