"""From files to words, trees and moves."""
