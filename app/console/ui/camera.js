// The webcam as a video element that gives photos.

import { button, html } from "./dom.js";
import { blobOf } from "./pictures.js";

let taken = 0;

export class Camera {
  video = html("video", { playsinline: true, "aria-label": "Webcam" });
  switchButton = button("Switch camera", () => this.#switch(), { hidden: true });
  #devices = [];

  /** Resolves to a camera that is running. */
  static async open() {
    if (!navigator.mediaDevices) {
      throw new Error("Browsers allow the webcam only on localhost or over HTTPS.");
    }
    const camera = new Camera();
    await camera.#start(true).catch((error) => {
      camera.close();
      throw new Error(`The webcam cannot be used: ${error.message}.`);
    });
    const devices = await navigator.mediaDevices.enumerateDevices();
    camera.#devices = devices.filter(({ kind }) => kind === "videoinput");
    camera.switchButton.hidden = camera.#devices.length < 2;
    return camera;
  }

  get #settings() {
    return this.video.srcObject.getVideoTracks()[0].getSettings();
  }

  async #start(video) {
    this.video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
    // People expect a mirror of a camera that faces them. Photos are never mirrored.
    this.video.classList.toggle("mirrored", this.#settings.facingMode !== "environment");
    await this.video.play();
  }

  async #switch() {
    const ids = this.#devices.map(({ deviceId }) => deviceId);
    const present = this.#settings.deviceId;
    const next = ids[(ids.indexOf(present) + 1) % ids.length];
    this.close();
    await this.#start({ deviceId: { exact: next } }).catch(() =>
      this.#start({ deviceId: present }),
    );
  }

  /** As {name, file, captured}, where `captured` is the same JPEG in base64. */
  photo() {
    const canvas = html("canvas", { width: this.video.videoWidth, height: this.video.videoHeight });
    canvas.getContext("2d").drawImage(this.video, 0, 0);
    // toBlob() waits for the page to be idle, which beside a video can take a second.
    const [, captured] = canvas.toDataURL("image/jpeg", 0.92).split(",");
    return { name: `webcam-${++taken}.jpg`, file: blobOf(captured), captured };
  }

  close() {
    for (const track of this.video.srcObject?.getTracks() ?? []) track.stop();
  }
}
