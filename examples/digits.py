"""Evolve your own Flax classifier, with no gradients. Needs scikit-learn, for its digits."""

import flax.linen as nn
import jax
import optax
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import evojax_elm as ex


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(10)(nn.relu(nn.Dense(64)(x)))


images, labels = load_digits(return_X_y=True)
images, new_images, labels, new_labels = train_test_split(images / 16, labels, random_state=0)

task = ex.tasks.Supervised(inputs=images, targets=labels, loss="cross_entropy", minibatch=64)
es = ex.LowRankES(
    encoding=ex.Flax(module=Classifier()),
    population_size=256,
    learning_rate=optax.cosine_decay_schedule(0.02, 600),
)
result = ex.run(es, task, jax.random.key(0), generations=600)

guesses = result.best.phenotype(new_images).argmax(1)
print(f"accuracy on held-out digits {(guesses == new_labels).mean():.3f}")
