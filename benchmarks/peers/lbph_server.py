"""The peer for one picture: OpenCV's LBPH behind a plain FastAPI route. Usage: SET.npz PORT"""

import sys

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, UploadFile

app = FastAPI()
recogniser = cv2.face.LBPHFaceRecognizer.create()


@app.post("/predict")
async def predict(files: UploadFile):
    picture = cv2.imdecode(np.frombuffer(await files.read(), np.uint8), cv2.IMREAD_GRAYSCALE)
    code, distance = recogniser.predict(picture)
    return {"label": str(classes[code]), "distance": distance}


if __name__ == "__main__":
    with np.load(sys.argv[1]) as training:
        classes, codes = np.unique(training["y"], return_inverse=True)
        recogniser.train(list(training["X"]), codes.astype(np.int32))
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), access_log=False)
