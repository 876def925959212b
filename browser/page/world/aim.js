// Whether an element can take an input now, and where.

/** @typedef {{ x: number, y: number }} Point */

const SHIFTING = /^(transform|translate|scale|rotate|top|left|right|bottom|inset|margin|padding|(max|min)?-?(width|height))/i;
const HOST_TAGS = words('article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span');
/** Where to try in a box, as fractions of its size. */
const SPOTS = [[0.5, 0.5], [0.25, 0.5], [0.75, 0.5], [0.5, 0.2], [0.5, 0.8], [0.05, 0.5], [0.95, 0.5]];
const GRID = [0.1, 0.3, 0.5, 0.7, 0.9].flatMap((across, _, all) => all.map((down) => [across, down]));

function allAnimations() {
  return [document, ...metRoots].flatMap((root) => root.getAnimations());
}

/**
 * Lists the animations that will soon end and that change one of the given properties.
 * @param {RegExp} properties
 * @param {number} within milliseconds
 */
function endingAnimations(properties, within) {
  return allAnimations().filter(({ effect, playState, currentTime }) => {
    if (playState !== 'running' || !(effect instanceof KeyframeEffect) || typeof currentTime !== 'number') return false;
    return Number(effect.getComputedTiming().endTime) - currentTime <= within &&
      effect.getKeyframes().some((frame) => Object.keys(frame).some((key) => properties.test(key)));
  });
}

/** @param {Element} el */
function isMoving(el) {
  const moved = endingAnimations(SHIFTING, 2000).map((animation) => /** @type {KeyframeEffect} */ (animation.effect));
  return moved.length > 0 && lineage(el).some((other) => moved.some((effect) => effect.target === other && !effect.pseudoElement));
}

/**
 * Lists the points at which to try a click on el, best first.
 * @param {Element} el
 * @returns {Generator<Point>}
 */
function* spotsOf(el) {
  // A shape may fill little of its box.
  const grid = el instanceof SVGElement || el instanceof HTMLAreaElement ? GRID : [];
  for (const box of boxesOf(el).slice(0, 5)) {
    const left = Math.max(box.left, 0), width = Math.min(box.right, innerWidth) - left;
    const top = Math.max(box.top, 0), height = Math.min(box.bottom, innerHeight) - top;
    for (const [across, down] of width > 0 && height > 0 ? [...SPOTS, ...grid] : []) {
      yield { x: Math.floor(left + width * across), y: Math.floor(top + height * down) };
    }
  }
  if (el instanceof SVGGeometryElement) {
    for (const part of [0.5, 0.25, 0.75]) yield DOMPoint.fromPoint(el.getPointAtLength(el.getTotalLength() * part)).matrixTransform(el.getScreenCTM() ?? undefined);
  }
}

/**
 * Reports whether an element is an exact copy of a link and lies over it at a point, as a page may show a name that is cut off.
 * @param {Element} copy
 * @param {Element} link
 * @param {number} x
 * @param {number} y
 */
function isCopyOver(copy, link, x, y) {
  const href = hrefOf(link);
  if (!/^https?:[^#]*$/.test(href) || href === location.href.split('#')[0]) return false; // only its script knows what it does
  const root = /** @type {Document | ShadowRoot} */ (link.getRootNode());
  if (!link.isConnected || !link.isEqualNode(copy) || !root.elementsFromPoint(x, y).includes(link)) return false;
  // Where other rows have the same link, only its place says which record it is for.
  return [...root.querySelectorAll('a')].every((other) => other === link || other === copy || !other.isEqualNode(link));
}

/**
 * Finds a point where a click reaches el as it is now scrolled, or says what is in the way.
 * @param {Element} el
 * @returns {(Point & { hit: Element }) | { cover: Element | null }}
 */
function probe(el) {
  const own = actorOf(el);
  let cover = null, inner;
  for (const { x, y } of spotsOf(el)) {
    const hit = elementAt(x, y);
    if (!hit) continue;
    const holds = lineage(hit).includes(el);
    // A control is hit beside any control inside it. A mere container stands for what is at its middle.
    if (actorOf(hit) === own ? holds || dom(own).matches(ACTORS) : holds && !dom(own).matches(ACTORS)) return { x, y, hit };
    if (!holds && isCopyOver(actorOf(hit), own, x, y)) return { x, y, hit: own };
    if (holds) inner ??= { x, y, hit };
    else cover ??= hit;
  }
  return inner ?? { cover };
}

/**
 * Scrolls el into reach if need be.
 * @param {Element} el
 * @returns {Point & { hit: Element }}
 */
function reach(el) {
  if (el instanceof HTMLOptionElement && !isVisible(el)) throw new Problem('is an option of a closed list. Use browser_select_option on the list', 'lasting');
  const around = reachAround(el);
  if (around) return around;
  // Sites hide a checkbox or a file field and draw its label in its place.
  const faces = [el, ...(el instanceof HTMLInputElement ? labelsOf(el) : [])].filter(isVisible);
  if (!faces.length) throw new Problem('is not visible');
  if (isMoving(el)) throw new Problem('is still moving');
  let cover;
  for (const block of /** @type {const} */ ([undefined, 'center', 'end', 'start'])) {
    for (const face of faces) {
      if (block) dom(imageOf(face) ?? face).scrollIntoView({ block, inline: 'center', behavior: 'instant' });
      const found = probe(face);
      if ('hit' in found) return found;
      cover ??= found.cover;
    }
  }
  throw new Problem(cover ? `is covered by ${describe(cover)}` : 'is outside the window, and scrolling does not bring it in. If it is in a menu, open that with browser_hover');
}

/**
 * Is reach for one spot of el.
 * @param {Element} el
 * @param {Point} spot from el's corner
 */
function reachSpot(el, spot) {
  const place = () => ({ x: boxOf(el).x + spot.x, y: boxOf(el).y + spot.y });
  let { x, y } = place();
  if (!elementAt(x, y)) { // a card's picture may have scrolled the page
    scrollBy({ left: x - innerWidth / 2, top: y - innerHeight / 2, behavior: 'instant' });
    ({ x, y } = place());
  }
  const hit = elementAt(x, y);
  if (hit !== el) throw new Problem(hit ? `is covered by ${describe(hit)}` : 'is outside the window');
  return { x, y, hit };
}

/**
 * Takes a label, or a wrapper around one field, to mean that field.
 * @param {Element} el
 * @param {(el: Element) => boolean} fits
 */
function fieldOf(el, fits) {
  if (fits(el)) return el;
  const labelled = dom(el).closest('label')?.control;
  if (labelled && fits(labelled)) return labelled;
  const inside = fieldsIn(el).filter(fits);
  const usable = inside.filter((field) => (isVisible(field) || isStandIn(field)) && dom(field).ariaHidden !== 'true');
  return usable.length === 1 ? usable[0] : undefined;
}

/** @param {Element} el */
function fileFieldFor(el) {
  const isFileField = (/** @type {Element} */ other) => other instanceof HTMLInputElement && other.type === 'file';
  // Sites hide the field, and draw a button or a place to drop beside it.
  const near = lineage(el).slice(0, 3).map((other) => fieldsIn(other).filter(isFileField)).find((found) => found.length) ?? [];
  const field = fieldOf(el, isFileField) ?? (near.length === 1 && !isEditable(el) ? near[0] : undefined);
  if (!field) throw new Problem(`is ${describe(el)}, not a file field. Click it, then call browser_file_upload`, 'lasting');
  return field;
}

/**
 * @param {Element} el
 * @param {string} use
 */
function fieldFor(el, use) {
  if (use === 'attach') return fileFieldFor(el);
  if (use !== 'choose' && dom(el).matches('textarea[readonly]')) el = standInAround(el) ?? el; // Monaco has a second one
  const field = fieldOf(el, (other) => (use !== 'choose' && isEditable(other)) || (use !== 'edit' && other instanceof HTMLSelectElement)) ??
    (use === 'edit' ? undefined : fieldOf(el, isCombobox)) ??
    // A combobox may show its field only once it has the focus.
    (use !== 'choose' && isCombobox(el) && fieldsIn(el).some(isEditable) ? el : undefined) ??
    (use === 'choose' ? undefined : standInAround(el));
  if (!field && use === 'edit') throw new Problem(`is ${describe(el)}, which takes no text${isCombobox(el) ? '. Use browser_select_option, or click it and type into the field that opens' : ''}`, 'lasting');
  if (!field) throw new Problem(`is ${describe(el)}, not a <select> or a combobox. Click it, then click the option`, 'lasting');
  if (dom(field).matches('input,textarea,select') || isStandIn(field)) return field;
  return lineage(field).findLast((other) => other instanceof HTMLElement && dom(other).isContentEditable) ?? field;
}

/**
 * @param {Element} field
 * @param {string} use
 */
function checkField(field, use) {
  // A script's own list often stands in for a hidden <select>, and follows its changes.
  const mayHide = use === 'attach' || field instanceof HTMLSelectElement || ((isStandIn(field) || isCombobox(field)) && dom(field).checkVisibility(SEEN));
  if (!isVisible(field) && !mayHide) throw new Problem('is not visible');
  if (isDisabled(field)) throw new Problem('is disabled');
  if (dom(field).matches('input[readonly],textarea[readonly],input[inputmode=none][aria-readonly=true]') && (use === 'edit' || !isCombobox(field))) {
    throw new Problem(`is read-only${isCombobox(field) ? '. Use browser_select_option' : ''}`);
  }
  const modal = document.querySelector('dialog:modal');
  const line = lineage(field);
  if (modal && !line.some((el) => dom(el).matches('dialog:modal'))) throw new Problem(`is covered by ${describe(modal)}`);
  if (line.some((el) => dom(el).hasAttribute('inert'))) throw new Problem('is disabled');
}

/**
 * Finds the element that would act on a use of el, and checks that it can.
 * @param {Element} el
 * @param {string} use
 * @param {Point} [spot] where in el a pointer must go
 * @returns {{ actor: Element, hit: Element, x?: number, y?: number }}
 */
function approach(el, use, spot) {
  if (use === 'read' || use === 'key') return { actor: el, hit: el };
  if (use === 'describe' || use === 'access') return { actor: actorOf(el), hit: el };
  if (use === 'edit' || use === 'choose' || use === 'fill' || use === 'attach') {
    const field = fieldFor(el, use);
    checkField(field, use);
    return { actor: field, hit: field };
  }
  if (use === 'click' && !spot && embeddedFile(el)) return { actor: el, hit: el };
  const found = spot ? reachSpot(el, spot) : reach(el);
  const actor = actorOf(found.hit);
  if (use === 'click' && isDisabled(actor)) throw new Problem('is disabled');
  if (use !== 'hover' && isFrame(found.hit)) throw new Problem('is a frame. Use the reference of an element inside it', 'lasting');
  return { ...found, actor };
}

/**
 * Is approach for an element that earlier inputs of the same call may yet show, uncover or enable.
 * @param {Element} el
 * @param {string} use
 * @returns {ReturnType<typeof approach>}
 */
function foresee(el, use) {
  try {
    return approach(el, use);
  } catch (error) {
    if (!(error instanceof Problem) || error.kind !== 'passing') throw error;
    return { actor: use === 'click' || use === 'point' ? actorOf(el) : fieldFor(el, use), hit: el };
  }
}

let autofocusAwaited = false;

/** Reports, once, that a field is about to get the focus: the browser gives it only when it next draws the page. */
function awaitsAutofocus() {
  if (autofocusAwaited || document.activeElement !== document.body || !document.querySelector('[autofocus]')) return false;
  return autofocusAwaited = true;
}

/**
 * Describes the element that a query means. With `expect` it instead readies that element for its input.
 * @param {{ query: Query, use: string, later?: boolean, carrying?: string, edits?: Edit[], expect?: string, append?: boolean, spot?: Point }} request
 * @returns {object}
 */
function aim(request) {
  const { query, use, later, carrying, edits = [], expect, append = false, spot } = request;
  if (query.focus && awaitsAutofocus()) return Promise.resolve(nextFrame()).then(() => aim(request));
  const el = locate(query);
  const { actor, hit, x, y } = later ? foresee(el, use) : approach(el, use, spot);
  const signature = signatureOf(actor);
  if (expect) {
    if (signature !== expect) throw new Problem(`has changed since it was checked, and is now ${describe(actor)}. Look at the page and call again`, 'lasting');
    const typing = (use === 'edit' || use === 'fill') && !(actor instanceof HTMLSelectElement) ? focusField(actor, append) : undefined;
    if (use === 'key' && focusedElement() !== actor) throw new Problem(`lost the focus to ${describe(focusedElement())}, so the key was not pressed`, 'lasting');
    arm(use, typing?.field ?? actor, carrying);
    return { x, y, kind: typing?.kind };
  }
  return {
    node: nodeOf(el), signature, x, y, ...(query.at && isFrame(hit) && pointInFrame(hit, query.at)),
    spot: query.at && { x: query.at.x - boxOf(el).x, y: query.at.y - boxOf(el).y }, isFile: !!embeddedFile(actor),
    facts: factsOf(actor, hit, edits), frame: frameIDs.get(hit), isFrame: isFrame(hit),
    mayHide: !shadowOf(hit) && (HOST_TAGS.has(dom(hit).localName) || dom(hit).localName.includes('-')),
  };
}

/**
 * Gives the corner and scale of what a frame element shows.
 * @param {Element} frame
 */
function contentOf(frame) {
  const box = frame.getBoundingClientRect(), style = getComputedStyle(frame);
  const scale = box.width / /** @type {HTMLElement} */ (frame).offsetWidth || 1;
  return {
    left: box.x + (frame.clientLeft + parseFloat(style.paddingLeft)) * scale,
    top: box.y + (frame.clientTop + parseFloat(style.paddingTop)) * scale, scale,
  };
}

/**
 * Turns a point in this document into one in a child frame.
 * @param {Element} frame
 * @param {Point} point
 */
function pointInFrame(frame, { x, y }) {
  const { left, top, scale } = contentOf(frame);
  return { x: (x - left) / scale, y: (y - top) / scale };
}

/**
 * Turns a point in a child frame into one in this document.
 * @param {number} id the frame's element
 * @param {Point} point
 * @param {boolean} reachable whether a click there must reach the frame
 * @returns {Point}
 */
function pointInParent(id, { x, y }, reachable) {
  const frame = locate({ id });
  const place = () => {
    const { left, top, scale } = contentOf(frame);
    return { x: left + x * scale, y: top + y * scale };
  };
  let point = place();
  if (!reachable) return point;
  if (isMoving(frame)) throw new Problem('is still moving');
  if (elementAt(point.x, point.y) === frame) return point;
  frame.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
  point = place();
  scrollBy({ left: point.x - innerWidth / 2, top: point.y - innerHeight / 2, behavior: 'instant' });
  point = place();
  const cover = elementAt(point.x, point.y);
  // Chromium routes input by the last picture drawn, so a frame that has just scrolled is not there yet.
  throw new Problem(cover === frame ? 'is still moving' : cover ? `is covered by ${describe(cover)}` : 'is outside the window');
}
