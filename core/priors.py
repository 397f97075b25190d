"""The tuned constants of selection and calibration, each with its reason.

A *prior* is the number of held-out errors that a candidate must save to be preferred. Validation
on a handful of samples is noisy, so an unlikely candidate must win by more than a likely one.
A *width* is σ in typical distances between the same column of two samples; None is no kernel.
"""

from typing import NamedTuple


class ViewPriors(NamedTuple):
    """widths: each with its prior, the likeliest first. ridge: the likeliest.

    variant: the prior of this view, where the first candidate is another of its own kind.
    """

    widths: dict[float | None, float]
    ridge: float
    variant: float


class OneClassPriors(NamedTuple):
    """With only normal samples there is no error to select by, so these are fixed."""

    width: float
    ridge: float


# Views

# Of a view of another kind than the likeliest: one lucky sample must not decide it.
OTHER_VIEW = 1.0
# Gradients are dense and evenly scaled, so they bear a wide kernel and little ridge.
GRADIENTS = ViewPriors({2.0: 0.0, 1.0: 0.2, None: 0.2}, ridge=0.01, variant=0.1)
# Values that are nearly independent want a narrower kernel and more ridge.
RAW = ViewPriors({1.0: 0.0, 2.0: 0.0, None: 0.25}, 0.1, OTHER_VIEW)
STANDARDISED = ViewPriors({0.75: 0.0, 2.0: 0.0, None: 0.25}, 0.1, OTHER_VIEW)
# Tokens are noisy in the few directions that a handful of photos span, so they want more ridge.
PHOTO = ViewPriors({2.0: 0.0, None: 0.2}, ridge=0.1, variant=1.0)
PHOTO_AND_GRADIENTS = PHOTO._replace(variant=2.0)
# The variances of the class token, the mean patch and the patches' spread: for classes that differ
# in their subject, and in their surface.
PHOTO_WEIGHTS = ((1.0, 0.03, 0.3), (1.0, 0.5, 1.0))
# The prior of a network's views, at these numbers of samples. On a handful, one of the many cheap
# views is lucky; on many, the cheaper view should stay unless it is beaten.
COSTLY = ((0, 90), (-2.0, 1.0))
# Smaller pictures hold too little for the network to be worth its time.
LEAST_PHOTO_SIDE = 64
# No network is tried where cheap views err this seldom, as counted or as their margins promise.
# Fewer margins than the second figure must promise far less: ten that promised 0.02% gave 26%.
FEW_ERRORS, ENOUGH_FOR_MARGINS = 0.015, 170
# With one picture a class, gradients serve where the classes' tokens correlate this much, as faces'
# do (from 0.44) and flowers' do not (up to 0.28), and the pictures themselves by the second figure.
ONE_KIND, ALIGNED = 0.38, 0.15
# The range of the correlation of two photos of a class, in the network's features.
LIKENESS_OF_PHOTOS = (0.0, 0.7)
# Cells a side, the likeliest first. Fine cells win under harsh light, coarse ones on textures.
GRADIENT_SIDES, FINER_SIDES, COARSER_SIDES = (9, 6, 12), (17, 24), (3, 1)
# A cell needs more than a pixel to tell one direction from another.
MOST_CELLS_A_PIXEL = 0.75
# About the size at which the papers train on pixels.
RAW_SIDE = 25
# Pooling a picture that is hardly larger than its grid would only blur it.
LEAST_REDUCTION = 1.7

# Screening

# Selection sees about this many samples, and fewer if they hold more values: its time is cubic.
MOST_TO_SCREEN, FEWEST_TO_SCREEN, MOST_VALUES_TO_SCREEN = 600, 60, 30_000_000
# One eigendecomposition serves them all.
RIDGES = (0.001, 0.01, 0.1, 1.0, 10.0)
# The prior of each factor of ten between a ridge and the view's likeliest.
RIDGE_DECADE = 0.4
# Mirrors help more often than not, even where a small set cannot show it; shifts cost time.
MIRRORED, SHIFTED = -0.05, 0.05
# With few entries, a class between others is hard to part from all the rest; pairs grow fast.
FEW_CLASSES = 6
# Margins are compared by their logistic loss at the best of these scales.
MARGIN_SCALES = (0.5, 1, 2, 3, 4.5, 7, 10, 15)
# The logistic loss of a typical error, which puts that loss in the unit of priors.
NATS_AN_ERROR = 2.5

# Copies

# As a share of the picture's side: about how far two photos of an aligned face differ.
SHIFT = 0.035
# Shifts make a set five times larger. They are tried on a third as many where it is good enough.
MOST_TO_SHIFT, MOST_VALUES_TO_SHIFT = 300, 600_000
# Without validation, pictures are mirrored if that moves them less than this many class gaps,
MOST_ASYMMETRY = 1.5
# unless it brings one this much nearer to another class, as it does for left and right.
CLASS_SWAP = 0.25
# Without validation, the first view stays if it names this share of perturbed copies,
ENOUGH_ON_COPIES = 0.75
# and else gives way only to one that names this much more: copies say little.
GAIN_ON_COPIES = 0.25

# Refining

# Below this accuracy, further views and other settings are worth their time.
GOOD_ENOUGH = 0.97
# Fewer folds where a fit is slow.
FOLDS, FEWEST_FOLDS = 5, 3
# Estimated seconds for all trials: about what a user takes for an instant answer.
REFINING_SECONDS = 0.7
# By which a change may slow the final fit, beyond doubling it.
SECONDS_TO_SPARE = 3.0
# The prior of a changed setting.
CHANGE = 0.3
# Among many trials one wins by luck, so it must save this many standard errors.
STANDARD_ERRORS_TO_WIN = 0.7
# A plane of low rank has few unknowns, and degrades quickly with a wide kernel.
LOW_RANK_RIDGE, LOW_RANK_WIDTHS = 0.03, (0.6, 1.0, 2.0)
# On the present penalty. A small set more often wants a stronger one than a weaker.
PENALTY_FACTORS = (0.1, 10, 100)
# Past rank 4, a plane of a usual tensor is as good as one of full rank.
RANKS = (1, 2, 4)
# Two settings validate alike if their shares of errors differ by no more; the cheaper is then kept.
ALIKE = 0.01
# Estimated seconds for finding the lowest rank.
RANK_SECONDS = 1.0
# The report advises full rank where that validated this much better.
GAIN_TO_ADVISE = 0.1
# A recipe is selected afresh once the samples or classes have grown or shrunk by this factor.
OUTGROWN = 1.5

# One class

# Wide kernels: a residual needs neighbours to explain a sample with.
GRADIENT_RESIDUAL, PIXEL_RESIDUAL = OneClassPriors(4.0, 0.3), OneClassPriors(3.0, 0.03)
TENSOR_RESIDUAL, STANDARDISED_RESIDUAL = OneClassPriors(1.0, 0.03), OneClassPriors(2.0, 0.3)
# A row may be odd as a whole, in a few columns together, or in one column alone.
ROW_RESIDUAL, FOLDED_RESIDUAL = OneClassPriors(1.0, 0.1), OneClassPriors(0.4, 0.1)
COLUMN_RESIDUAL, MOST_SINGLE_COLUMNS = OneClassPriors(0.5, 0.1), 128
# From this many samples on, the finest grid shows what is normal rather than noise.
ENOUGH_FOR_FINE_CELLS = 50
# Rank one degrades quickly with a wider σ.
OCSTM_WIDTH = 0.6
# Its time is cubic in the samples that the residual rests on.
MOST_SUPPORT = 2000
# A one-class set is small, and each fold should keep most of it.
ONE_CLASS_FOLDS, MOST_FOR_ONE_CLASS_FOLDS = 10, 100
# Past these sizes, one fold holds out enough for OCSTM, and no sample sways a column's spread.
MOST_FOR_ALL_FOLDS, MOST_TO_REFIT = 1000, 300

# Calibration

# A set that was not screened whole gets all folds while they take less than this.
MOST_SECONDS_FOR_FOLDS = 3.0
# A sample is suspect if its label is this many times as likely as the class it was taken for.
SUSPECT_ODDS = 0.25
# Enough held-out samples to place any usual threshold.
MOST_HELD_OUT = 3000
# In spreads. The planes speak first; distance from the class's mean catches what is unlike all.
CLASS_SIGNAL_HANDICAPS = (0.0, 1.0)
# Pixels see stains and tints that gradients miss, but also harmless changes of light.
OTHER_VIEW_HANDICAP = 0.7
# Least spreads, so that a few samples that happen to agree make no signal oversensitive: of the
# best score as a share of the scores' range, of a log distance, and of a linear OCSTM's own size.
LEAST_SCORE_SPREAD, LEAST_DISTANCE_SPREAD, LEAST_OCSTM_SPREAD = 0.3, 0.5, 0.1
# Of a one-class logarithm; and where the columns' spreads too rest on the same few samples.
LEAST_ONE_CLASS_SPREADS = (1.0, 2.0)
# Past the highest held-out score, the spreads that make a false alarm e times rarer. Measured
# from 3 to 10 samples of ten sets; OCSTM's held-out scores are less cautious than a residual's.
TAIL, OCSTM_TAIL = 0.3, 0.8
# A suspect lies this many robust spreads above the median: Tukey's "far out". The quartiles of n
# samples are rough, so the limit is widened by the second figure over n.
FAR_OUT, FAR_OUT_OF_FEW = 4.7, 3

# Near-copies

# Squared distances below which two samples are copies: as a share of the usual distance within
# their class or, in a class so small that it may be a single burst, between any two samples.
COPY_SHARE_OF_CLASS, COPY_SHARE_OF_ALL, LONGEST_BURST = 0.1, 0.02, 10
# In fewer dimensions than this, independent samples come close by chance.
ENTRIES_TO_TRUST_A_COPY = 100
# A class of up to so many clusters may be the variants of a product, which are not copies.
MOST_VARIANTS = 12
# The share of detail that differs between two parts: at least 0.018 for MVTec's toothbrushes,
# and mostly under 0.014 for noisy copies that are shifted by a pixel.
LEAST_CHANGE_OF_PART = 0.016
# How far a second photo is turned or stretched, and shifted as a share of its side.
PERTURBED_WARP, PERTURBED_SHIFT = 0.1, 0.05
