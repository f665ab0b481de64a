"use strict";

const [heading, grid, pass, finish] = ["status", "candidates", "pass", "finish"].map((id) =>
  document.getElementById(id),
);
const SIDE = 320; // Of a walker's canvas, in pixels.
let view = 0; // And in world units: enough for the largest walker that is shown.
let number = null;
let walks = [];
let began = 0;

async function exchange(path, options) {
  number = null;
  pass.disabled = finish.disabled = true;
  try {
    show(await (await fetch(path, options)).json());
  } catch {
    heading.textContent = "The run does not answer. Start it again to go on.";
  }
}

function send(picked) {
  if (number !== null) exchange("pick", { method: "POST", body: JSON.stringify({ number, picked }) });
}

function show(offered) {
  if (offered.ended) {
    heading.textContent = "The run has ended.";
    return;
  }
  walks = [];
  view = Math.max(60, ...offered.candidates.map((scene) => 1.6 * (scene.size ?? 0)));
  began = performance.now();
  grid.style.setProperty("--columns", Math.ceil(Math.sqrt(offered.candidates.length)));
  grid.replaceChildren(...offered.candidates.map(tile));
  number = offered.number;
  heading.textContent = `Pick ${number + 1}`;
  pass.disabled = finish.disabled = false;
}

function tile(scene, index) {
  const button = document.createElement("button");
  const canvas = button.appendChild(document.createElement("canvas"));
  button.ariaLabel = `Candidate ${index + 1}`;
  button.onclick = (event) => {
    button.ariaPressed = String(!event.shiftKey || button.ariaPressed !== "true");
    const marked = [...grid.children].flatMap((each, at) => (each.ariaPressed === "true" ? at : []));
    if (!event.shiftKey) send(marked);
  };
  canvas.width = scene.width ?? SIDE;
  canvas.height = scene.height ?? SIDE;
  const context = canvas.getContext("2d");
  if (scene.rgb) {
    drawPicture(context, scene);
  } else {
    walks.push([context, scene]);
    drawWalker(context, scene, 0);
  }
  return button;
}

function drawPicture(context, { width, height, rgb }) {
  const bytes = atob(rgb);
  const image = context.createImageData(width, height);
  image.data.fill(255);
  for (let at = 0; at < bytes.length; at++) image.data[at + Math.floor(at / 3)] = bytes.charCodeAt(at);
  context.putImageData(image, 0, 0);
}

function drawWalker(context, scene, time) {
  const { frames, links, effort, seconds, radius, ground, fitness } = scene;
  const first = (2 * scene.joints * Math.floor(time / 1000 / seconds)) % frames.length;
  if (first === scene.drawn) return;
  scene.drawn = first;
  const joints = Array.from({ length: scene.joints }, (_, at) =>
    frames.slice(first + 2 * at, first + 2 * at + 2),
  );
  const middle = joints.reduce((sum, [x]) => sum + x, 0) / joints.length;
  const scale = SIDE / view;
  context.resetTransform();
  context.fillStyle = "white";
  context.fillRect(0, 0, SIDE, SIDE);
  context.fillStyle = "#234";
  context.font = "16px system-ui";
  context.fillText(`distance ${fitness.toFixed(1)}`, 10, 22);

  // The view follows the walker, so marks in the ground show its progress.
  context.setTransform(scale, 0, 0, -scale, SIDE / 2 - scale * middle, 0.82 * SIDE);
  context.fillStyle = "#cdc4b0";
  context.beginPath();
  const outline = [[-1e5, -view], [-1e5, ground[0][1]], ...ground, [1e5, ground.at(-1)[1]], [1e5, -view]];
  for (const [x, y] of outline) context.lineTo(x, y);
  context.fill();
  context.fillStyle = "#a59a80";
  for (let x = 20 * Math.floor((middle - view) / 20); x < middle + view; x += 20) {
    context.fillRect(x, -0.14 * view, view / 130, view / 20);
  }
  context.lineWidth = 2 / scale;
  links.forEach((ends, at) => {
    context.strokeStyle = `rgb(${140 + 77 * effort[at]} ${140 - 89 * effort[at]} ${153 - 115 * effort[at]})`;
    context.beginPath();
    for (const end of ends) context.lineTo(...joints[end]);
    context.stroke();
  });
  context.fillStyle = "#234";
  for (const [x, y] of joints) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
  }
}

function animate() {
  for (const [context, scene] of walks) drawWalker(context, scene, performance.now() - began);
  requestAnimationFrame(animate);
}

pass.onclick = () => send([]);
finish.onclick = () => send(null);
exchange("candidates");
animate();
