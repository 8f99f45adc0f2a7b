const TYPING_MILLIS = 150;

/**
 * Gives a function that runs the action once its calls have paused.
 * @param {() => unknown} action
 */
export function afterTyping(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_MILLIS);
  };
}
