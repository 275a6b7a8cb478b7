"""From trees and text to a model."""
