"""The console in real Chromium. A package, so that its browser closes before other tests run."""
