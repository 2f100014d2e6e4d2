"""Programs that run on either package: pydensecrf, or spcrf.pydensecrf."""

import numpy as np

from spcrf import pydensecrf as ours


def scene(seed, height=19, width=26, labels=4):
    """Return an image of coloured blocks, and noisy probabilities that know two or three labels."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, min(labels, 3), (height // 5 + 1, width // 5 + 1))
    truth = np.kron(blocks, np.ones((5, 5), int))[:height, :width]
    image = rng.integers(0, 230, (labels, 3))[truth] + rng.integers(0, 25, (height, width, 3))
    logits = rng.normal(size=(labels, height, width)) + 2 * (truth == np.c_[:labels][..., None])
    logits[3:] -= rng.uniform(2, 12)  # Rare labels, which the engine may drop.
    odds = np.exp(logits)
    return image.astype(np.uint8), (odds / odds.sum(axis=0)).astype(np.float32)


def usual_calls(image, probabilities, package=ours):
    crf = package.densecrf.DenseCRF2D(image.shape[1], image.shape[0], len(probabilities))
    crf.setUnaryEnergy(package.utils.unary_from_softmax(probabilities))
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=40, srgb=13, rgbim=image, compat=5)
    return crf.inference(5)


def random_program(seed, package):
    """Make random calls from all over the API. Return the marginals and divergences on the way."""
    rng = np.random.default_rng(seed)
    height, width, labels = map(int, rng.integers([1, 1, 2], [40, 40, rng.choice([5, 30])]))
    image, probabilities = scene(seed, height, width, labels)
    if rng.random() < 0.5:
        crf = package.densecrf.DenseCRF2D(width, height, labels)
    else:
        crf = package.densecrf.DenseCRF(width * height, labels)

    marginals, divergences = [], []
    for _ in range(2):  # A CRF may be changed and run again.
        _set_random_unary(rng, package, crf, probabilities)
        for _ in range(rng.integers(3)):
            _add_random_term(rng, package, crf, image, labels)
        marginals.append(np.array(crf.inference(int(rng.integers(7)))))
        q, first, second = crf.startInference()
        for _ in range(rng.integers(4)):
            divergences.append(crf.klDivergence(q))
            crf.stepInference(q, first, second)
        marginals.append(np.array(q))
    return np.array(marginals), np.array(divergences) / (height * width)


def _set_random_unary(rng, package, crf, probabilities):
    densecrf, utils = package.densecrf, package.utils
    labels, points = len(probabilities), probabilities[0].size
    match rng.integers(6):
        case 0:
            crf.setUnaryEnergy(utils.unary_from_softmax(probabilities, clip=None))
        case 1:
            scale = rng.choice([None, 0.7])
            crf.setUnary(densecrf.ConstUnary(utils.unary_from_softmax(probabilities, scale)))
        case 2:
            unsure = rng.random() < 0.5
            crf.setUnaryEnergy(
                utils.unary_from_labels(probabilities.argmax(0), labels, 0.7, unsure)
            )
        case 3:
            crf.setUnary(densecrf.LogisticUnary(_noise(rng, labels, 3), _noise(rng, 3, points)))
        case 4:
            crf.setUnaryEnergy(_noise(rng, labels, points), _noise(rng, points, points) / 20)


def _add_random_term(rng, package, crf, image, labels):
    densecrf, utils, eigen = package.densecrf, package.utils, package.eigen
    normalization = densecrf.NormalizationType(rng.integers(4))
    # Unnormalised sums are large, and strong weights would turn rounding errors into chaos.
    strength = 0.02 if normalization == densecrf.NO_NORMALIZATION else 1.0
    compat = [
        strength * rng.uniform(-1, 5),
        strength * rng.uniform(0, 5),
        strength * (_noise(rng, labels) - 2),
        eigen.vectorXf(strength * _noise(rng, labels)),
        strength * (_noise(rng, labels, labels) - 2 * np.eye(labels, dtype=np.float32)),
    ][rng.integers(5)]
    options = compat, densecrf.KernelType(rng.integers(3)), normalization
    sigmas, color_sigmas = tuple(rng.uniform(1, 20, 2)), tuple(rng.uniform(3, 40, 3))
    match rng.integers(8 if isinstance(crf, densecrf.DenseCRF2D) else 4):
        case 0:
            crf.addPairwiseEnergy(utils.create_pairwise_gaussian(sigmas, image.shape[:2]), *options)
        case 1:
            features = utils.create_pairwise_bilateral(sigmas, color_sigmas, image, chdim=2)
            crf.addPairwiseEnergy(features, *options)
        case 2:
            features = utils.create_pairwise_bilateral(sigmas, 9, image[..., 0])
            crf.addPairwiseEnergy(features, *options)
        case 3:
            crf.addPairwiseEnergy(_noise(rng, rng.integers(1, 13), image[..., 0].size), *options)
        case 4:
            crf.addPairwiseGaussian(sigmas, *options)
        case 5:
            crf.addPairwiseGaussian(3, *options)
        case 6:
            crf.addPairwiseBilateral(sigmas, color_sigmas, image, *options)
        case 7:
            crf.addPairwiseBilateral(80, 13, image, *options)


def _noise(rng, *shape):
    return rng.standard_normal(shape, np.float32)
